package ipc

import (
	"net/url"
)

// Masked stands for a secret that was not asked for.
const Masked = "***"

// Hooks are told of what goes wrong.
type Hooks struct {
	OnEvent string `json:"on_event,omitempty"`
	Webhook string `json:"webhook,omitempty"`
}

// Validate never quotes the URL.
func (h Hooks) Validate() error {
	parsed, err := url.Parse(h.Webhook)
	isURL := err == nil && parsed.Hostname() != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
	return require(isURL || h.Webhook == "", "it is not a URL; give one that begins with https:// or http://")
}

// Alert is what a hook gets.
type Alert struct {
	Event
	Host string `json:"host"`
	// Text is one line for people, escaped as Slack asks.
	Text string `json:"text"`
	// Skipped counts the events of its type since the last alert that have had none.
	Skipped int `json:"skipped"`
}
