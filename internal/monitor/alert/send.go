package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// statusError is an answer other than success. Its body is not kept, as it may
// repeat the URL.
type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("it answered %d %s", e.code, http.StatusText(e.code))
}

// rejected reports whether the receiver refused the content itself, which would
// block the outbox for ever. A wrong URL or token can be mended, so it is retried.
func rejected(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && (status.code == http.StatusBadRequest || status.code == http.StatusRequestEntityTooLarge || status.code == http.StatusUnprocessableEntity)
}

func retryAfter(err error) time.Duration {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.retryAfter
	}
	return 0
}

func (d *Dispatcher) send(ctx context.Context, r *route, notices []notice) error {
	var payload any
	target := r.url
	switch r.kind {
	case slack:
		payload = d.slackPayload(notices)
	case alertmanager:
		target, payload = alertmanagerURL(r.url), d.alertmanagerPayload(r, notices)
	default:
		payload = d.webhookPayload(r, notices)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "tidemark")
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // only so that the connection can be used again
	if resp.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return &statusError{resp.StatusCode, time.Duration(min(seconds, 600)) * time.Second}
}

// withoutURL keeps the cause of a failure. Some services hold the secret in the
// host name, so that goes too.
func withoutURL(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name cannot be resolved: " + lookup.Err)
	}
	if os.IsTimeout(err) {
		return fmt.Errorf("no answer within %s", sendTimeout)
	}
	failure, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	cause := failure.Err.Error()
	if u, err := url.Parse(failure.URL); err == nil && u.Hostname() != "" && net.ParseIP(u.Hostname()) == nil {
		cause = strings.ReplaceAll(cause, u.Hostname(), "its host")
	}
	return errors.New(cause)
}

// alertmanagerURL takes the address of Alertmanager, or of its API.
func alertmanagerURL(base string) string {
	const api = "/api/v2/alerts"
	u, _ := url.Parse(base) // checkURL has accepted it
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), api)+api, ""
	return u.String()
}
