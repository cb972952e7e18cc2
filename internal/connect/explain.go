package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// explained is an error in the user's terms.
type explained struct {
	text  string
	cause error
	stage stage
}

func (e *explained) Error() string { return e.text }
func (e *explained) Unwrap() error { return e.cause }

// Explain rewords a connection failure as one line that names the cause. The
// result wraps err. Any other error, and nil, is returned as it is.
func (s *Settings) Explain(err error) error {
	if _, done := errors.AsType[*explained](err); done || err == nil {
		return err
	}
	failures := s.attempts.failures()
	reword := func(part error, text string) error {
		whole := strings.Replace(err.Error(), "unable to dial: ", "", 1) // the client's prefix
		return &explained{text: strings.Replace(whole, part.Error(), text, 1), cause: err}
	}
	for _, failure := range failures {
		// A bare end of file or deadline could be anybody's.
		if errors.Is(err, failure.cause) && !slices.Contains([]error{io.EOF, context.DeadlineExceeded}, failure.cause) {
			return reword(failure.cause, failure.text)
		}
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil {
		if failed.Op == "dial" {
			return reword(failed, s.explainAt(failed.Addr.String(), progress{stage: dialling}, failed).text)
		}
		return reword(failed, fmt.Sprintf("lost the connection to %s: %s", failed.Addr, networkProblem(failed.Err)))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded) && len(failures) > 0:
		return reword(context.DeadlineExceeded, "timed out; "+failures[0].text)
	case errors.Is(err, context.DeadlineExceeded):
		return reword(context.DeadlineExceeded, "timed out waiting for the cluster")
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return &explained{text: s.config.redact(err.Error()), cause: err}
	}
	return err
}

// explainCheck explains why a first request to an address, or its dial, failed.
func (s *Settings) explainCheck(address string, err error) *explained {
	if failure, ok := s.attempts.failed.Load(address); ok && !errors.Is(err, context.Canceled) {
		return new(*failure.(*explained))
	}
	if !isTimeout(err) {
		return s.explainAt(address, progress{stage: talking}, err)
	}
	latest, _ := s.attempts.latest.LoadOrStore(address, &attempt{})
	return s.explainAt(address, latest.(*attempt).soFar(), err)
}

func (s *Settings) explainAt(address string, p progress, err error) *explained {
	e := &explained{cause: err, stage: p.stage}
	if errors.Is(err, context.Canceled) {
		e.text = "interrupted while connecting to " + address
		return e
	}
	switch p.stage {
	case dialling:
		e.text = fmt.Sprintf("cannot reach %s: %s", address, networkProblem(err))
	case handshaking:
		e.text = address + " " + handshakeProblem(p, err)
	case greeting:
		e.text = address + " " + greetingProblem(p, err)
	case talking:
		e.text = s.loginProblem(address, err)
	}
	e.text = oneLine(e.text)
	return e
}

func networkProblem(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "looking up the host name failed: " + lookup.Err
	}
	if isTimeout(err) {
		return "timed out"
	}
	if failed, ok := errors.AsType[*os.SyscallError](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}

func handshakeProblem(p progress, err error) string {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if problem := certificateProblem(err); problem != "" {
		return problem
	}
	switch {
	case p.certificate != notAskedFor && (isClosed(err) || isTLSAlert(err)):
		return clientCertificateProblem(p.certificate)
	case notTLS || isClosed(err):
		return "did not answer in TLS; if the port is not encrypted, set security.protocol to PLAINTEXT or SASL_PLAINTEXT"
	case isTimeout(err):
		return "accepted the connection, but did not answer the TLS handshake in time; it may be frozen, or not a TLS port"
	}
	if strings.Contains(err.Error(), "protocol version") {
		return "failed the TLS handshake: it takes none of our versions; it needs TLS 1.2 or 1.3, and ssl.enabled.protocols must allow that"
	}
	return "failed the TLS handshake: " + err.Error()
}

func certificateProblem(err error) string {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		// For a certificate further up the chain, only the text tells.
		if algorithm := unknown.Cert.SignatureAlgorithm; algorithm == x509.SHA1WithRSA || algorithm == x509.ECDSAWithSHA1 || strings.Contains(err.Error(), "insecure algorithm") {
			return "has a certificate signed with SHA-1 or MD5, which is no longer safe; have it reissued with SHA-256, " +
				"or until then put the broker's own certificate in ssl.truststore.location or ssl.ca.location"
		}
		return fmt.Sprintf("has a certificate from an unknown CA (%s); name that CA in ssl.truststore.location or ssl.ca.location", unknown.Cert.Issuer)
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		names := slices.Clone(mismatch.Certificate.DNSNames)
		for _, ip := range mismatch.Certificate.IPAddresses {
			names = append(names, ip.String())
		}
		return fmt.Sprintf("has a certificate for the host names [%s], not %s; use one of those, or set ssl.endpoint.identification.algorithm to nothing",
			strings.Join(names, " "), mismatch.Host)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Sprintf("relies on a certificate (%s) that has expired or is not valid yet: it runs from %s to %s",
			invalid.Cert.Subject, invalid.Cert.NotBefore.Format(time.RFC3339), invalid.Cert.NotAfter.Format(time.RFC3339))
	}
	return ""
}

func clientCertificateProblem(outcome certificateOutcome) string {
	switch outcome {
	case noneToSend:
		return "wants a client certificate; set ssl.keystore.location, or ssl.certificate.location and ssl.key.location"
	case noneAcceptable:
		return "wants a client certificate from a CA that it trusts, and ours is not one, or lacks its intermediate certificates"
	}
	return "refused our client certificate, which may have expired or be meant for another use"
}

func greetingProblem(p progress, err error) string {
	switch {
	case isTimeout(err):
		return "accepted the connection, but did not answer in time"
	case p.certificate != notAskedFor && (isClosed(err) || isTLSAlert(err)):
		// Under TLS 1.3 the verdict comes after our side of the handshake is done.
		return clientCertificateProblem(p.certificate)
	case isClosed(err):
		return "closed the connection without answering; it may be starting, or a proxy with no broker behind it"
	}
	return "does not answer as a Kafka broker does"
}

func (s *Settings) loginProblem(address string, err error) string {
	_, closedAtOnce := errors.AsType[*kgo.ErrFirstReadEOF](err)
	if failed, ok := errors.AsType[*credentialError](err); ok {
		return failed.text
	}
	switch {
	case isTimeout(err) && s.login != nil:
		return fmt.Sprintf("timed out at or after the %s login to %s", s.login.Name(), address)
	case isTimeout(err):
		return address + " did not answer in time"
	case s.login == nil && closedAtOnce:
		return address + " hung up on the first request, as a broker does that wants a login; set security.protocol to SASL_SSL or SASL_PLAINTEXT"
	case s.login == nil && isClosed(err):
		return address + " closed the connection; if it wants a login, set security.protocol to SASL_SSL or SASL_PLAINTEXT"
	case s.login == nil:
		return address + ": " + err.Error()
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		said := strings.Replace(err.Error(), kerr.SaslAuthenticationFailed.Error(), "", 1)
		return fmt.Sprintf("%s refused the %s login; check the credentials%s", address, s.login.Name(), s.quote(said))
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("%s does not accept the mechanism %s", address, s.login.Name())
	case errors.Is(err, kerr.IllegalSaslState):
		return address + " expects no login on this port; set security.protocol to SSL or PLAINTEXT"
	case isClosed(err):
		return fmt.Sprintf("%s closed the connection at or after the %s login; check the credentials", address, s.login.Name())
	case strings.Contains(err.Error(), "cannot determine the region"):
		return address + " does not show its AWS region in its name; set AWS_REGION"
	}
	return fmt.Sprintf("%s failed the %s login%s", address, s.login.Name(), s.quote(err.Error()))
}

func (s *Settings) quote(said string) string {
	if said = s.config.redact(strings.Trim(said, ": ")); said == "" {
		return ""
	}
	return " (" + said + ")"
}

// redact makes a server's words fit to print.
func (c *config) redact(said string) string {
	for _, secret := range c.secrets {
		said = strings.ReplaceAll(said, secret, "***")
	}
	return oneLine(said)
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func isTimeout(err error) bool {
	failed, ok := errors.AsType[net.Error](err)
	return ok && failed.Timeout()
}

// Windows has numbers of its own for a connection that was aborted or reset.
const (
	windowsAborted = syscall.Errno(10053)
	windowsReset   = syscall.Errno(10054)
)

func isClosed(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, windowsAborted, windowsReset},
		func(closed error) bool { return errors.Is(err, closed) })
}

func isTLSAlert(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "remote error"
}
