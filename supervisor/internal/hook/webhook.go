package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"gpm/ipc"
)

const (
	postTimeout = 10 * time.Second
	// The pause before another try grows fourfold, so the last comes within about a minute and a half.
	firstPause, tries = time.Second, 5
	longestText       = 600
)

func newAlert(event ipc.Event, skipped int) ipc.Alert {
	host, _ := os.Hostname() // The alert is useful without a host name.
	text := event.App + " on " + host + ": " + strings.ReplaceAll(string(event.Type), "_", " ") + ": " + event.Message
	if event.Error != "" && (event.Exit == nil || event.Error != event.Exit.String()) {
		text += ": " + event.Error
	}
	text = fmt.Sprintf("%.*s", longestText, strings.Join(strings.Fields(text), " "))
	if skipped > 0 {
		text += fmt.Sprintf(" (and %d more since the last alert)", skipped)
	}
	// Slack takes <!channel> for a mention, and <URL|text> for a link.
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
	return ipc.Alert{Event: event, Host: host, Text: text, Skipped: skipped}
}

func encode(alert ipc.Alert) []byte {
	body, _ := json.Marshal(alert) // An event has nothing that JSON lacks.
	return append(body, '\n')
}

// Test posts an alert of the type test, once.
func Test(ctx context.Context, address string) error {
	event := ipc.Event{Time: time.Now(), Type: "test", App: "gpm", Message: "alerts arrive here"}
	_, err := post(ctx, address, newAlert(event, 0))
	return err
}

func deliver(address string, alert ipc.Alert) error {
	return retry(func() (bool, error) { return post(context.Background(), address, alert) })
}

func retry(try func() (mayPass bool, _ error)) error {
	for tried, pause := 1, firstPause; ; tried, pause = tried+1, 4*pause {
		mayPass, err := try()
		if err == nil || !mayPass {
			return err
		} else if tried == tries {
			return fmt.Errorf("%w, at the last of %d tries", err, tries)
		}
		time.Sleep(pause)
	}
}

// post sends an alert once. Its errors leave out the URL, which is a secret.
// It follows no redirect, which would turn the POST into a GET.
func post(ctx context.Context, address string, alert ipc.Alert) (mayPass bool, _ error) {
	client := http.Client{
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encode(alert)))
	if err != nil {
		return false, errors.New("it is not a URL")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	answer, err := client.Do(request)
	if failure, has := errors.AsType[*url.Error](err); has {
		return true, failure.Err
	}
	answer.Body.Close()
	if status := answer.StatusCode; status >= http.StatusMultipleChoices {
		mayPass = status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		return mayPass, fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	}
	return false, nil
}
