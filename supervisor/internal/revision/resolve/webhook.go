package resolve

import (
	"fmt"

	"gpm/ipc"
)

func (r resolver) checkWebhook() error {
	err := ipc.Hooks{Webhook: r.Webhook()}.Validate()
	if r.Spec.Webhook != "" && r.Webhook() == "" {
		err = fmt.Errorf("the app has no variable %s; set it in env, env_file or the shell", r.Spec.Webhook)
	}
	if err != nil {
		return &ipc.KeyError{Key: "webhook", Err: err}
	}
	return nil
}
