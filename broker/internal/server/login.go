package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/access"
	"example.com/tidemark/broker/internal/refuse"
)

// loginState is a connection's progress through SASL.
type loginState struct {
	exchange access.Exchange
	// bare is set after version 0 of the handshake, whose tokens come without a request around them.
	bare bool
	done bool
	// failure ends the connection once the client has been told.
	failure error
}

func (l *loginState) wantsBareToken() bool { return l.bare && !l.done }

func (c call) saslHandshake(req *kmsg.SASLHandshakeRequest) *kmsg.SASLHandshakeResponse {
	resp := kmsg.NewPtrSASLHandshakeResponse()
	if c.login.done || c.login.exchange != nil {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return resp
	}
	resp.SupportedMechanisms = c.listener.login.Mechanisms
	if c.login.exchange = c.listener.login.Begin(req.Mechanism); c.login.exchange == nil {
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		c.login.failure = fmt.Errorf("the SASL mechanism %.40q is not enabled", req.Mechanism)
	}
	c.login.bare = req.Version == 0
	return resp
}

func (c call) saslAuthenticate(req *kmsg.SASLAuthenticateRequest) *kmsg.SASLAuthenticateResponse {
	resp := kmsg.NewPtrSASLAuthenticateResponse()
	if c.login.done || c.login.exchange == nil {
		resp.ErrorCode, resp.ErrorMessage = refuse.Fields(refuse.With(kerr.IllegalSaslState, "no SASL exchange is in progress"))
		return resp
	}
	resp.SASLAuthBytes, c.login.done, c.login.failure = c.login.exchange.Step(req.SASLAuthBytes)
	if c.login.failure != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(c.login.failure.Error())
	}
	return resp
}

func (c *conn) readBareToken() error {
	var size uint32
	if err := binary.Read(c.in, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > smallRequest {
		return errors.New("the SASL token is too large")
	}
	token := make([]byte, size)
	if _, err := io.ReadFull(c.in, token); err != nil {
		return err
	}
	reply, done, err := c.login.exchange.Step(token)
	if err != nil {
		return err
	}
	c.login.done = done
	_, err = c.out().Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
	return err
}
