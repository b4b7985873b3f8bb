// Package readiness decides whether a newcomer listens where its clients are.
// It is plain data, with no I/O and no clock.
package readiness

import (
	"fmt"
	"slices"
	"strings"

	"gpm/supervisor/internal/sockets/addr"
)

// Policy says what becomes of a newcomer that lacks an address.
type Policy string

// The policies for a missing address.
const (
	// All requires every address. A reload uses it, as the predecessor can go on serving.
	All Policy = "all"
	// Some requires one of the addresses. It is for a newcomer that has no predecessor to fall back on.
	Some Policy = "some"
	// Any is for an operator who expects other ports: each new address stands for one that is missing.
	Any Policy = "any"
)

// Expected is where a newcomer must listen.
type Expected struct {
	Policy Policy `json:"Policy,omitempty"`
	// Addresses are where the newcomer's predecessor listened.
	Addresses []addr.Address `json:"Addresses,omitempty"`
	// Port is the declared port, on any IP address. An instance may also listen on Port plus its Index.
	Port  uint16 `json:"Port,omitempty"`
	Index int    `json:"Index,omitempty"`
	// Change is how the newcomer's inputs differ from its predecessor's.
	// It is not stored, as a new daemon abandons the rollout.
	Change Change `json:"-"`
}

// Move is an address that has taken the place of another.
type Move struct{ From, To addr.Address }

// Verdict is how a newcomer compares with what is expected.
type Verdict struct {
	Missing     []addr.Address
	MissingPort uint16
	Moves       []Move
	// Added are the new addresses that replace none of the predecessor's addresses.
	Added []addr.Address
	// Enough is set if the newcomer may get traffic, even if an address is missing.
	Enough bool
}

// Judge compares the addresses on which a newcomer listens with the expected addresses.
func (e Expected) Judge(has []addr.Address) (v Verdict) {
	v.Added = slices.DeleteFunc(slices.Clone(has), func(address addr.Address) bool {
		return slices.Contains(e.Addresses, address)
	})
	for _, owed := range e.Addresses {
		if owed.HeardBy(has) {
			v.Added = slices.DeleteFunc(v.Added, owed.SamePort)
		} else {
			v.Missing = append(v.Missing, owed)
		}
	}
	v.findMoves(has, func(m Move) bool { return e.Change.explains(m, e.Index) })
	if e.Policy == Any {
		v.findMoves(has, func(m Move) bool { return m.From.SamePort(m.To) })
		v.findMoves(has, func(Move) bool { return true })
	}
	if e.Port != 0 && !slices.ContainsFunc(has, e.isDeclared) {
		v.MissingPort = e.Port
	}
	keepsSome := e.Policy == Some && len(v.Missing) < len(e.Addresses)
	v.Enough = v.MissingPort == 0 && (len(v.Missing) == 0 || keepsSome)
	return v
}

// isDeclared reports whether an address has the declared port.
func (e Expected) isDeclared(address addr.Address) bool {
	number := int(address.TCP.Port())
	return e.Port != 0 && (number == int(e.Port) || number == int(e.Port)+e.Index)
}

// findMoves pairs each missing address with an address that replaces it. A port moves with all of its IP addresses.
func (v *Verdict) findMoves(has []addr.Address, accepts func(Move) bool) {
	for _, from := range slices.Clone(v.Missing) {
		candidates := slices.Concat(slices.DeleteFunc(slices.Clone(has), func(to addr.Address) bool {
			return !from.SamePort(to)
		}), v.Added)
		i := slices.IndexFunc(candidates, func(to addr.Address) bool { return accepts(Move{from, to}) })
		if i < 0 || !slices.Contains(v.Missing, from) {
			continue
		}
		v.Moves = append(v.Moves, Move{from, candidates[i]})
		v.Missing = slices.DeleteFunc(v.Missing, from.SamePort)
		v.Added = slices.DeleteFunc(v.Added, candidates[i].SamePort)
	}
}

// Complete reports whether nothing is missing.
func (v Verdict) Complete() bool { return len(v.Missing) == 0 && v.MissingPort == 0 }

// Lacks names what is missing.
func (v Verdict) Lacks() string {
	var names []string
	for _, address := range v.Missing {
		names = append(names, address.String())
	}
	named := func(address addr.Address) bool { return address.TCP.Port() == v.MissingPort }
	if v.MissingPort != 0 && !slices.ContainsFunc(v.Missing, named) {
		names = append(names, fmt.Sprint("port ", v.MissingPort))
	}
	return strings.Join(names, ", ")
}
