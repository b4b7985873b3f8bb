// Package kubernetes turns declared apps into the objects that run them on a cluster.
package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"gpm/ipc"
)

// Options are what an ecosystem file does not say.
type Options struct {
	Image string
	// Workdir is where the image holds the file's base folder. Empty is the image's own WORKDIR.
	Workdir     string
	Environment string
	Apps        []string
	// Secrets has the values of env files written out, and not only referred to.
	Secrets bool
}

// Export is the objects, and what they lack.
type Export struct {
	Objects []object
	Notes   []Note
}

type object = map[string]any

// app is one on its way to its objects.
type app struct {
	ipc.Declaration
	options Options
	export  *Export

	id             string // the name of its objects
	plain, private ipc.Env
	hasSecret      bool
	ports          []int
	command        []string
}

// Convert reads the apps' scripts and env files, and needs no program of theirs to be installed.
func Convert(declared []ipc.Declaration, options Options) (*Export, error) {
	export, owners := &Export{}, map[string]string{}
	for _, d := range declared {
		a := &app{Declaration: d, options: options, export: export, id: label(d.Spec.Name)}
		if other, taken := owners[a.id]; taken { // Also if it is not chosen: another export would replace its objects.
			return nil, fmt.Errorf("the apps %q and %q would both be %s in Kubernetes; rename one",
				other, d.Spec.Name, a.id)
		}
		if owners[a.id] = d.Spec.Name; !slices.Contains(options.Apps, d.Spec.Name) {
			continue
		}
		a.findCommand()
		if err := cmp.Or(a.findVariables(), a.findPorts()); err != nil {
			return nil, failure(a, err)
		}
		workload, err := a.workload()
		if err != nil {
			return nil, failure(a, err)
		}
		export.Objects = slices.Concat(export.Objects, a.variables(), a.service(), []object{workload}, a.autoscaler())
		a.noteTheRest()
	}
	return export, nil
}

func failure(a *app, err error) error {
	refusal := &ipc.Error{App: a.Spec.Name, Message: err.Error()}
	if fault, found := errors.AsType[*ipc.KeyError](err); found {
		refusal.Key = fault.Key
	}
	return refusal
}

func (a *app) labels() object { return object{"app.kubernetes.io/name": a.id} }

func (a *app) object(version, kind, key string, content any) object {
	return object{
		"apiVersion": version,
		"kind":       kind,
		"metadata":   object{"name": a.id, "labels": a.labels()},
		key:          content,
	}
}

// WriteYAML writes a document for each object.
func (e *Export) WriteYAML(w io.Writer) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	for _, o := range e.Objects {
		if err := encoder.Encode(o); err != nil {
			return err
		}
	}
	return encoder.Close()
}
