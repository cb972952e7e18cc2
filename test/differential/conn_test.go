package differential

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience is how long any one request or condition may take.
const patience = time.Minute

// conn sends requests exactly as they are given, with no retries and no choice of version.
type conn struct {
	net.Conn
	formatter *kmsg.RequestFormatter
}

func dial(t *testing.T, addr, clientID string) *conn {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return &conn{c, kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))}
}

func (c *conn) roundTrip(req kmsg.Request) (kmsg.Response, error) {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := c.Write(c.formatter.AppendRequest(nil, req, 0)); err != nil {
		return nil, err
	}
	var size int32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	resp, body := req.ResponseKind(), frame[4:]
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // the header's empty tags
	}
	return resp, resp.ReadFrom(body)
}

// versions holds, for each API, the oldest and newest version that both brokers have.
type versions map[kmsg.Key][2]int16

func commonVersions(t *testing.T, addrs ...string) versions {
	t.Helper()
	common := versions{}
	for _, addr := range addrs {
		resp, err := dial(t, addr, "versions").roundTrip(&kmsg.ApiVersionsRequest{})
		if err != nil {
			t.Fatal(err)
		}
		for _, api := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
			span, seen := common[kmsg.Key(api.ApiKey)]
			if !seen {
				span[1] = api.MaxVersion
			}
			common[kmsg.Key(api.ApiKey)] = [2]int16{max(span[0], api.MinVersion), min(span[1], api.MaxVersion)}
		}
	}
	// Kafka advertises Produce from 0 for the sake of old librdkafka, but serves it from 3.
	common[kmsg.Produce] = [2]int16{3, common[kmsg.Produce][1]}
	return common
}

func outcome(code int16) string {
	if code == 0 {
		return "ok"
	}
	return kerr.TypedErrorForCode(code).Message
}

func show(s *string) string {
	if s == nil {
		return "null"
	}
	return `"` + *s + `"`
}
