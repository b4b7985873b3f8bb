//go:build linux

package main

import (
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// brokenOnPurpose lists the promised names that have changed since the last release.
// Each needs an upgrade step in CHANGELOG.md. Empty the list when a release is added.
var brokenOnPurpose = []string{"Spec.KillTimeout"}

func TestNoPromisedGoNameHasGone(t *testing.T) {
	withLastRelease(t, func(t *testing.T, old *released) {
		was, is := loadPackages(t, old.source), loadPackages(t, moduleRoot)
		for _, change := range incompatible(was["child"], is["child"]) {
			t.Errorf("gpm/ipc/child: %s", change)
		}
		promised := promisedBy(t, old.source+"/docs/api.md", was["ipc"])
		if !promised["Spec.Name"] || !promised["(*Client).Run"] || !promised["Reload"] || promised["Fold"] {
			t.Errorf("the manual is misread; it seems to promise %v", promised)
		}
		var broken []string
		for _, change := range incompatible(was["ipc"], is["ipc"]) {
			name, _, _ := strings.Cut(change, ":")
			broken = append(broken, name)
			if promised[name] && !slices.Contains(brokenOnPurpose, name) {
				t.Errorf("gpm/ipc: %s", change)
			}
		}
		for _, name := range brokenOnPurpose {
			if !slices.Contains(broken, name) {
				t.Errorf("%s has not changed; take it out of brokenOnPurpose", name)
			}
		}
	})
}

// loadPackages returns the two public packages by name.
func loadPackages(t *testing.T, module string) map[string]*types.Package {
	config := packages.Config{
		Mode: packages.NeedName | packages.NeedTypes, Dir: module, BuildFlags: []string{"-buildvcs=false"},
	}
	loaded, err := packages.Load(&config, "gpm/ipc", "gpm/ipc/child")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load the packages of %s: %v", module, err)
	}
	byName := map[string]*types.Package{}
	for _, each := range loaded {
		byName[each.Name] = each.Types
	}
	return byName
}

func incompatible(was, is *types.Package) (messages []string) {
	for _, change := range apidiff.Changes(was, is).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

// promise is a set of names in package ipc, spelled as apidiff does.
type promise map[string]bool

// promisedBy returns the client, the types that the manual names, and all that it takes to use them:
// their fields, the types of those, and the constants of such types.
func promisedBy(t *testing.T, manual string, ipc *types.Package) promise {
	text, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	p, scope := promise{"NewClient": true, "Client": true}, ipc.Scope()
	for method := range types.NewMethodSet(types.NewPointer(scope.Lookup("Client").Type())).Methods() {
		if method.Obj().Exported() {
			p["(*Client)."+method.Obj().Name()] = true
			p.add(method.Type())
		}
	}
	for _, quoted := range regexp.MustCompile("`([A-Z]\\w+)`").FindAllStringSubmatch(string(text), -1) {
		if named := scope.Lookup(quoted[1]); named != nil {
			p.add(named.Type())
		}
	}
	for _, name := range scope.Names() {
		if constant, isConstant := scope.Lookup(name).(*types.Const); isConstant {
			p[name] = p[types.TypeString(constant.Type(), types.RelativeTo(ipc))]
		}
	}
	return p
}

func (p promise) add(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if name := t.Obj(); name.Pkg() != nil && name.Pkg().Path() == "gpm/ipc" && !p[name.Name()] {
			p[name.Name()] = true
			p.addFields(name.Name(), t.Underlying())
		}
	case *types.Signature:
		for _, list := range []*types.Tuple{t.Params(), t.Results()} {
			for variable := range list.Variables() {
				p.add(variable.Type())
			}
		}
	case interface{ Elem() types.Type }: // a pointer, slice or map
		p.add(t.Elem())
	}
}

func (p promise) addFields(owner string, underlying types.Type) {
	fields, isStruct := underlying.(*types.Struct)
	if !isStruct {
		p.add(underlying)
		return
	}
	for field := range fields.Fields() {
		if field.Exported() {
			p[owner+"."+field.Name()] = true
			p.add(field.Type())
		}
	}
}
