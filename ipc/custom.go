package ipc

import (
	"context"
	"encoding/json"
	"math"
	"strconv"
)

// The types of the messages in which tx2 and @pm2/io report.
const (
	CustomMetrics = "axm:monitor"
	CustomAction  = "axm:action"
	CustomOptions = "axm:option:configuration"
	// CustomReply answers an action.
	CustomReply = "axm:reply"
)

// IsCustom reports whether gpm keeps what a message of that type says.
func IsCustom(messageType string) bool {
	return messageType == CustomMetrics || messageType == CustomAction || messageType == CustomOptions
}

// Custom is what an instance has reported through those libraries, in their own form.
type Custom struct {
	Metrics Values            `json:"metrics,omitempty"`
	Actions []json.RawMessage `json:"actions,omitempty"`
	Options Values            `json:"options,omitempty"`
	// Dropped is set if some of it has been past the limits.
	Dropped bool `json:"dropped,omitempty"`
}

// ActionName reads an item of Actions, or the data of a reply.
func ActionName(action json.RawMessage) string {
	var named struct {
		Name string `json:"action_name"`
	}
	_ = json.Unmarshal(action, &named) // Then it has no name.
	return named.Name
}

// ActionNames lists them as they were declared.
func (c *Custom) ActionNames() (names []string) {
	for _, action := range c.Actions {
		names = append(names, ActionName(action))
	}
	return names
}

// Reading is the value of a custom metric.
type Reading struct{ Value, Unit string }

// Read returns the metric with a name.
func (c *Custom) Read(name string) Reading {
	var metric struct {
		Value json.RawMessage
		Unit  string
	}
	if _ = json.Unmarshal(c.Metrics[name], &metric); metric.Value == nil { // It may be a bare value.
		metric.Value = c.Metrics[name]
	}
	return Reading{Unquote(metric.Value), metric.Unit}
}

// Number reports false for a value that is text.
func (r Reading) Number() (float64, bool) {
	number, err := strconv.ParseFloat(r.Value, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// Trigger is the body of POST /v1/trigger.
type Trigger struct {
	Targets    []string `json:"targets"`
	Action     string   `json:"action"`
	Parameters string   `json:"parameters,omitempty"`
	Timeout    Duration `json:"timeout,omitempty"` // DefaultCallTimeout if it is zero
}

// Trigger runs an action in the instances that have it, and waits for the reply of each.
func (c *Client) Trigger(ctx context.Context, trigger Trigger) ([]Delivery, error) {
	return post[[]Delivery](ctx, c, "trigger", trigger)
}
