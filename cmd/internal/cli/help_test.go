package cli

import (
	"strings"
	"testing"
)

func TestHelpOfAVerbThatIsLeftOutNamesItsAlternative(t *testing.T) {
	root := Root()
	for names, alternative := range alternatives {
		for name := range strings.FieldsSeq(names) {
			verb, _, _ := root.Find([]string{name})
			if !verb.Hidden || !strings.Contains(verb.Long, alternative) {
				t.Errorf("%s is shown, or says %q", name, verb.Long)
			}
		}
	}
}

func TestHelpHasEachHeading(t *testing.T) {
	for _, name := range []string{"start", "reload", "restart", "check", "runtime"} {
		verb, _, _ := Root().Find([]string{name})
		for _, heading := range flagHeadings {
			if !strings.Contains(verb.UsageString(), "\n\n"+heading+":\n  ") {
				t.Errorf("the help of %s lacks %q", name, heading)
			}
		}
	}
}
