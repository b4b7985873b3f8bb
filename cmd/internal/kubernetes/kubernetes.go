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

// Options are the settings of an export that an ecosystem file does not hold.
type Options struct {
	Image string
	// Workdir is where the image holds the file's base folder. If it is empty, the image's WORKDIR applies.
	Workdir     string
	Environment string
	Apps        []string
	// Secrets includes the values of env files in the export. Without it, the pods only refer to a Secret.
	Secrets bool
}

// Export holds the objects, and notes on the settings that they could not carry.
type Export struct {
	Objects []object
	Notes   []note
}

type object = map[string]any

// app is one declared app while it is being converted.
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

// Convert returns the objects for the apps. It reads their scripts and env files, but needs no interpreter installed.
func Convert(declared []ipc.Declaration, options Options) (*Export, error) {
	export := &Export{}
	owners := map[string]string{}
	for _, d := range declared {
		a := &app{Declaration: d, options: options, export: export, id: label(d.Spec.Name)}
		// Apps that are not selected count too, as a later export of one would replace the other's objects.
		if other, taken := owners[a.id]; taken {
			return nil, fmt.Errorf("the apps %q and %q would both be %s in Kubernetes; rename one",
				other, d.Spec.Name, a.id)
		}
		owners[a.id] = d.Spec.Name
		if !slices.Contains(options.Apps, d.Spec.Name) {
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
