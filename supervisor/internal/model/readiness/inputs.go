package readiness

import (
	"maps"
	"strings"

	"gpm/supervisor/internal/revision"
)

// InputsOf returns all that may tell the program where to listen, apart from its files.
func InputsOf(r *revision.Revision) Inputs {
	inputs := Inputs{}
	maps.Copy(inputs, r.Env)
	delete(inputs, "PWD")
	// The other inputs have a space in their names, which tells them from variables.
	inputs["the arguments"] = strings.Join(r.Args[1:], " ")
	inputs["the proxy"] = r.Spec.Proxy
	inputs["the sockets"] = strings.Join(r.Spec.Listen, " ")
	for key, value := range r.Spec.Config {
		inputs["config "+key] = string(value)
	}
	return inputs
}
