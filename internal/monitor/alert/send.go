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

const (
	sendTimeout = 10 * time.Second
	// mostBytes keeps a request under 1 MiB, which is nginx's default limit.
	mostBytes = 1_000_000
)

var errTooLarge = errors.New("the request would be over 1 MB")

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
	return errors.Is(err, errTooLarge) ||
		ok && (status.code == http.StatusBadRequest || status.code == http.StatusRequestEntityTooLarge || status.code == http.StatusUnprocessableEntity)
}

func retryAfter(err error) time.Duration {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.retryAfter
	}
	return 0
}

func newClient() *http.Client {
	return &http.Client{
		Timeout: sendTimeout,
		// A redirect would turn the POST into a GET, whose success delivers nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (d *Dispatcher) send(ctx context.Context, r *route, notices []notice) (err error) {
	switch r.kind {
	case alertmanager:
		err = d.tellAlertmanager(ctx, r, notices)
	case pagerDuty:
		err = d.tellPagerDuty(ctx, r, notices[0])
	case slack:
		_, err = d.post(ctx, r, d.slackPayload(notices))
	default:
		_, err = d.post(ctx, r, d.webhookPayload(r, notices))
	}
	return err
}

// post returns the time by the receiver's clock, or zero if it gave none.
func (d *Dispatcher) post(ctx context.Context, r *route, payload any) (date time.Time, err error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return date, err
	}
	if len(body) > mostBytes {
		return date, errTooLarge
	}
	target := r.url
	if r.kind == alertmanager {
		target = alertmanagerURL(r.url)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return date, withoutURL(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "tidemark")
	if r.token != "" && r.kind != pagerDuty {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return date, withoutURL(err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // only so that the connection can be used again
	if resp.StatusCode/100 == 2 {
		date, _ = http.ParseTime(resp.Header.Get("Date"))
		return date, nil
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return date, &statusError{resp.StatusCode, time.Duration(min(seconds, 600)) * time.Second}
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
