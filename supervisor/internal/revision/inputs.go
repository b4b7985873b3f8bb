package revision

import (
	"maps"
	"strings"

	"gpm/supervisor/internal/readiness"
)

// Inputs are all that may tell the program where to listen, apart from its files.
func (r *Revision) Inputs() readiness.Inputs {
	inputs := readiness.Inputs{}
	maps.Copy(inputs, r.Env)
	delete(inputs, "PWD")
	// No variable has a space in its name.
	inputs["the arguments"] = strings.Join(r.Args[1:], " ")
	inputs["the proxy"] = r.Spec.Proxy
	inputs["the sockets"] = strings.Join(r.Spec.Listen, " ")
	for key, value := range r.Spec.Config {
		inputs["config "+key] = string(value)
	}
	return inputs
}
