package kubernetes

import (
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
	"gpm/ipc/envfile"
)

// findVariables merges the variables in the daemon's order, without the shell's.
// Variables from env files, or that a JavaScript file has added to process.env, are private.
func (a *app) findVariables() error {
	a.private = a.Exported.With()
	maps.DeleteFunc(a.private, func(name, _ string) bool { return a.Spec.FilterEnv.Selects(name) })
	for _, path := range a.Spec.EnvFile {
		layer, warning, err := envfile.Load(ecosystem.Absolute(path, a.Spec.Cwd))
		if err != nil && a.options.Secrets {
			return &ipc.KeyError{Key: "env_file", Err: err}
		}
		if err != nil {
			a.note("env_file", "any PORT in it is unknown: %v", err)
		}
		if warning != "" {
			a.note("env_file", "%s", warning)
		}
		maps.Copy(a.private, layer)
	}
	a.hasSecret = len(a.private)+len(a.Spec.EnvFile) > 0
	if a.hasSecret && !a.options.Secrets {
		a.note("env_file",
			"its values are left out, and the pods wait for a Secret with their Deployment's or job's name; "+
				"create it, or pass --secrets")
	}

	a.plain = ipc.Env{"PYTHONUNBUFFERED": "1", "name": a.Spec.Name}
	maps.DeleteFunc(a.plain, func(name, _ string) bool { _, set := a.private[name]; return set })
	a.plain = a.plain.With(a.Spec.Env, a.Spec.Environments[a.options.Environment])
	if a.count() == 1 {
		a.plain[a.Spec.InstanceVar] = "0"
		a.plain["GPM_INSTANCE"] = "0"
	} else {
		a.note("instance_var",
			"pods have no index, so %s and GPM_INSTANCE are not set; make what only instance 0 does an app of its own",
			a.Spec.InstanceVar)
	}
	for _, name := range slices.Sorted(maps.Keys(a.plain)) {
		secretName := hasAny(strings.ToUpper(name), "SECRET", "PASS", "TOKEN", "_KEY")
		urlWithLogin := hasAny(a.plain[name], "://") && hasAny(a.plain[name], "@")
		if secretName || urlWithLogin {
			a.note("env", "%s looks secret, and is in a ConfigMap; move it to an env_file", name)
		}
		a.notePath("env", name, a.plain[name])
	}
	return nil
}

func hasAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// variables returns the ConfigMap and the Secret. Kubernetes expands nothing in a value that comes from either.
func (a *app) variables() []object {
	objects := []object{a.object("v1", "ConfigMap", "data", a.data(a.plain))}
	if a.hasSecret && a.options.Secrets {
		encoded := map[string]string{}
		for name, value := range a.data(a.private) {
			encoded[name] = base64.StdEncoding.EncodeToString([]byte(value))
		}
		objects = append(objects, a.object("v1", "Secret", "data", encoded))
	}
	return objects
}

func (a *app) data(env ipc.Env) map[string]text {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	data := map[string]text{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		badCharacter := strings.Trim(name, letters+digits+"_.-") != ""
		if badCharacter || strings.ContainsAny(name[:1], digits+".") || len(name) > 253 {
			a.note("env", "%q is left out, as Kubernetes takes no such name; rename it", name)
		} else {
			data[name] = text(env[name])
		}
	}
	return data
}

// sources lists the ConfigMap last, so that env overrides env_file.
func (a *app) sources() (sources []object) {
	if a.hasSecret {
		sources = append(sources, object{"secretRef": object{"name": a.id}})
	}
	return append(sources, object{"configMapRef": object{"name": a.id}})
}

// variablesMark returns a checksum of the ConfigMap, so that applying a changed ConfigMap replaces the pods.
// It does not cover the Secret, so it reveals nothing about secrets.
func (a *app) variablesMark() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Appendf(nil, "%q", a.plain)))
}
