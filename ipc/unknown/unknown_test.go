package unknown

import (
	"encoding/json"
	"testing"
	"time"
)

type item struct {
	Time string `json:"time,omitempty"`
	N    int
}

type base struct{ Name string }

type record struct {
	base
	Hidden int             `json:"-"`
	Count  int             `json:",omitempty"`
	At     time.Time       `json:",omitzero"`
	One    *item           `json:",omitempty"`
	List   []item          `json:",omitempty"`
	ByName map[string]item `json:",omitempty"`
}

func TestUnknownKeysFollowTheirObject(t *testing.T) {
	for _, c := range []struct {
		stored string
		now    record
		want   string
	}{
		{`{"Name":"a","x":[18446744073709551615]}`, record{}, `{"Name":"","x":[18446744073709551615]}`},
		{`{"Hidden":1,"count":2,"At":"2020-01-01T00:00:00Z"}`, record{}, `{"Hidden":1,"Name":""}`},
		{`{"One":{"x":1}}`, record{One: &item{N: 2}}, `{"Name":"","One":{"N":2,"x":1}}`},
		{`{"One":{"x":1}}`, record{}, `{"Name":""}`},
		{`{"List":[{},{"x":1}]}`, record{List: []item{{}, {}}}, `{"List":[{"N":0},{"N":0,"x":1}],"Name":""}`},
		{
			`{"List":[{"time":"a","x":1},{"time":"b","x":2}]}`, record{List: []item{{Time: "b"}, {Time: "c"}}},
			`{"List":[{"N":0,"time":"b","x":2},{"time":"c","N":0}],"Name":""}`,
		},
		{
			`{"ByName":{"a":{"x":1},"b":{"x":2}}}`, record{ByName: map[string]item{"b": {}}},
			`{"ByName":{"b":{"N":0,"x":2}},"Name":""}`,
		},
		{`{"List":{"x":1},"One":[1]}`, record{List: []item{{}}}, `{"Name":"","List":[{"N":0}]}`},
	} {
		if got := Find([]byte(c.stored), c.now).AddTo(encode(c.now), c.now); string(got) != c.want {
			t.Errorf("%s is written as %s, want %s", c.stored, got, c.want)
		}
	}
}

// An app's keys go from its file to its record in the keeper, which has more fields.
func TestAKeyIsNotAddedToATypeThatKnowsIt(t *testing.T) {
	keys := Find([]byte(`{"Count":1,"x":2}`), base{})
	if got := keys.AddTo(json.RawMessage(`{}`), record{}); string(got) != `{"x":2}` {
		t.Errorf("got %s", got)
	}
}
