package ipc

import (
	"context"
	"encoding/json"
	"math"
	"strconv"
)

// The message types that the tx2 and @pm2/io libraries send.
const (
	CustomMetrics = "axm:monitor"
	CustomAction  = "axm:action"
	CustomOptions = "axm:option:configuration"
	// CustomReply answers an action.
	CustomReply = "axm:reply"
)

// IsCustom reports whether a message of this type goes into an instance's Custom.
func IsCustom(messageType string) bool {
	return messageType == CustomMetrics || messageType == CustomAction || messageType == CustomOptions
}

// Custom holds the metrics and actions that an instance has reported through tx2 or @pm2/io, in their format.
type Custom struct {
	Metrics Values            `json:"metrics,omitempty"`
	Actions []json.RawMessage `json:"actions,omitempty"`
	Options Values            `json:"options,omitempty"`
	// Dropped is set if gpm left out a metric or an action because it was over a limit.
	Dropped bool `json:"dropped,omitempty"`
}

// ActionName returns the action's name from an item of Actions, or from the data of a reply.
func ActionName(action json.RawMessage) string {
	var named struct {
		Name string `json:"action_name"`
	}
	_ = json.Unmarshal(action, &named) // A value of another shape has no name.
	return named.Name
}

// ActionNames lists the actions in the order in which the app declared them.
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
	// The metric may be a bare value in place of an object.
	_ = json.Unmarshal(c.Metrics[name], &metric)
	if metric.Value == nil {
		metric.Value = c.Metrics[name]
	}
	return Reading{Unquote(metric.Value), metric.Unit}
}

// Number returns the reading as a finite number, or false if the reading is text.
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
