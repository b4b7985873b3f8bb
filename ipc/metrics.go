package ipc

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Metrics is the answer to GET /v1/metrics?format=json.
type Metrics []Metric

// Metric is all the series of one name.
type Metric struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"` // counter, gauge or histogram
	Help    string   `json:"help"`
	Samples []Sample `json:"samples"`
}

// Sample is the value of one series.
type Sample struct {
	Labels map[string]string `json:"labels,omitempty"`
	Value  float64           `json:"value"`
	// Suffix follows the name in a histogram: _bucket, _sum or _count.
	Suffix string `json:"suffix,omitempty"`
}

// String is Prometheus's text format.
func (metrics Metrics) String() string {
	var text strings.Builder
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, m := range metrics {
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", m.Name, m.Help, m.Type)
		for _, sample := range m.Samples {
			var labels []string
			for _, name := range slices.Sorted(maps.Keys(sample.Labels)) {
				labels = append(labels, name+`="`+escaper.Replace(sample.Labels[name])+`"`)
			}
			series := m.Name + sample.Suffix
			if labels != nil {
				series += "{" + strings.Join(labels, ",") + "}"
			}
			fmt.Fprintln(&text, series, strconv.FormatFloat(sample.Value, 'f', -1, 64))
		}
	}
	return text.String()
}

// MetricsListener is where the daemon serves metrics on TCP.
type MetricsListener struct {
	Address string `json:"address"` // empty for nowhere
	// Error is why the daemon does not listen where it was told to.
	Error string `json:"error,omitempty"`
}

// Metrics measures the apps and the daemon.
func (c *Client) Metrics(ctx context.Context) (metrics Metrics, err error) {
	err = get(ctx, c, "metrics?format=json", &metrics)
	return metrics, err
}

// MetricsListener returns the TCP address on which metrics are served.
func (c *Client) MetricsListener(ctx context.Context) (listener MetricsListener, err error) {
	err = get(ctx, c, "metrics/listener", &listener)
	return listener, err
}

// ServeMetrics sets the TCP address for metrics, which later daemons remember. An empty address turns the listener off.
func (c *Client) ServeMetrics(ctx context.Context, address string) (MetricsListener, error) {
	return post[MetricsListener](ctx, c, "metrics/listener", MetricsListener{Address: address})
}
