package revision

import (
	"fmt"
	"strings"

	"gpm/ipc"
)

// Webhook is the URL, which the spec may give as $NAME, to keep it out of a file that is shared.
func (r *Revision) Webhook() string {
	if name, isVariable := strings.CutPrefix(string(r.Spec.Webhook), "$"); isVariable {
		return r.Env[strings.Trim(name, "{}")]
	}
	return string(r.Spec.Webhook)
}

func (r *Revision) checkWebhook() error {
	err := ipc.Hooks{Webhook: r.Webhook()}.Validate()
	if r.Spec.Webhook != "" && r.Webhook() == "" {
		err = fmt.Errorf("the app has no variable %s; set it in env, env_file or the shell", r.Spec.Webhook)
	}
	if err != nil {
		return &ipc.KeyError{Key: "webhook", Err: err}
	}
	return nil
}
