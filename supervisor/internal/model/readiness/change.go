package readiness

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpm/supervisor/internal/sockets/addr"
)

// Inputs are a revision's arguments, variables and settings, by name.
type Inputs map[string]string

// Name reports whether any input names the port of an address. The instance at index may add its index to a port.
func (in Inputs) Name(address addr.Address, index int) bool {
	for _, text := range in {
		if names(text, address, index) {
			return true
		}
	}
	return false
}

// Change lists the inputs that differ between two revisions. It always includes $PORT.
type Change []edit

const portVariable = "PORT"

type edit struct{ name, before, after string }

// Compare returns the change from one revision's inputs to another's.
func Compare(before, after Inputs) (change Change) {
	all := Inputs{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for name := range all {
		if before[name] != after[name] || name == portVariable {
			change = append(change, edit{name, before[name], after[name]})
		}
	}
	return change
}

// explains reports whether the changed inputs ask for a move from one address to another.
// A changed input alone proves nothing, as most releases change some input.
func (c Change) explains(m Move, index int) bool {
	if m.From.SamePort(m.To) {
		return slices.ContainsFunc(c, func(e edit) bool { return e.changesHost(m, index) })
	}
	withdrawing := slices.DeleteFunc(slices.Clone(c), func(e edit) bool {
		return !names(e.before, m.From, index) || names(e.after, m.From, index)
	})
	// While $PORT still names the old port, a port in another variable is taken to be another server's.
	pinned := slices.ContainsFunc(c, func(e edit) bool {
		return e.name == portVariable && names(e.after, m.From, index)
	})
	asked := slices.ContainsFunc(c, func(e edit) bool {
		return e.asksFor(m.To, index) && (!pinned || !e.isVariable())
	})
	replaced := slices.ContainsFunc(withdrawing, func(e edit) bool { return names(e.after, m.To, index) })
	// Where nothing has taken the place of the old value, the code's default applies.
	defaulted := len(withdrawing) > 0 && !slices.ContainsFunc(withdrawing, edit.addsNumber)
	return asked || replaced || defaulted
}

func (e edit) isVariable() bool { return !strings.Contains(e.name, " ") }

// upstream matches an input that says where the app connects to.
const upstream = `(?i)://|(^|_)(db|database|pg|postgres|mysql|mongo|redis|cache|smtp|mail|amqp|kafka|proxy|upstream)`

func (e edit) changesHost(m Move, index int) bool {
	if names(e.before, m.From, index) != names(e.after, m.From, index) {
		return true
	}
	if !names(e.after, m.To, index) && e.isVariable() && regexp.MustCompile(upstream).MatchString(e.name+"="+e.after) {
		return false
	}
	hosts := []string{m.From.TCP.Addr().Unmap().String(), m.To.TCP.Addr().Unmap().String(), "localhost"}
	return slices.ContainsFunc(hosts, func(host string) bool {
		return strings.Contains(e.before, host) != strings.Contains(e.after, host)
	})
}

// sidePort matches the name of a secondary port, such as a port for metrics, up to the port's number.
const sidePort = `(?i)(metric|prom|debug|inspect|prof|admin|manage|health|stat|jmx|rpc|gossip|smtp)[\w.-]*[ =]\S*\b`

func (e edit) asksFor(address addr.Address, index int) bool {
	if !names(e.after, address, index) || names(e.before, address, index) {
		return false
	}
	number := strconv.Itoa(int(address.TCP.Port()))
	return !regexp.MustCompile(sidePort + number + `\b`).MatchString(e.name + "=" + e.after)
}

func (e edit) addsNumber() bool {
	had := numbers(e.before)
	return slices.ContainsFunc(numbers(e.after), func(number string) bool { return !slices.Contains(had, number) })
}

func names(text string, address addr.Address, index int) bool {
	if address.Path != "" {
		return strings.Contains(text, filepath.Base(address.Path)) || text == filepath.Dir(address.Path)
	}
	number, found := int(address.TCP.Port()), numbers(text)
	return slices.Contains(found, strconv.Itoa(number)) || slices.Contains(found, strconv.Itoa(number-index))
}

func numbers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
