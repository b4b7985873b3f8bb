package revision

import "strings"

// Webhook is the URL, which the spec may give as $NAME, to keep it out of a file that is shared.
func (r *Revision) Webhook() string {
	if name, isVariable := strings.CutPrefix(string(r.Spec.Webhook), "$"); isVariable {
		return r.Env[strings.Trim(name, "{}")]
	}
	return string(r.Spec.Webhook)
}
