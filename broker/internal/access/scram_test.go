package access

import (
	"strings"
	"testing"

	"github.com/xdg-go/scram"
)

// converse runs a library's client against the server, with each server message passed through tamper.
func converse(t *testing.T, tamper func(string) string) error {
	client, err := scram.SHA256.NewClient("al,ice=", "secret", "")
	if err != nil {
		t.Fatal(err)
	}
	conversation := client.WithNonceGenerator(func() string { return "NONCE" }).NewConversation()
	server := &scramExchange{scramMechanism: newSCRAM("SCRAM-SHA-256", map[string]string{"al,ice=": "secret"})}
	first, _ := conversation.Step("")
	challenge, _, err := server.Step([]byte(first))
	if err != nil {
		t.Fatal(err)
	}
	// Both sides sign the same transcript, as they do when a client alters only its final message.
	tampered := tamper(string(challenge))
	server.transcript = strings.Replace(server.transcript, string(challenge), tampered, 1)
	final, _ := conversation.Step(tampered)
	signature, _, err := server.Step([]byte(final))
	if err == nil {
		_, err = conversation.Step(string(signature))
	}
	return err
}

func TestSCRAMNonces(t *testing.T) {
	for prefix, accepted := range map[string]bool{"r=": true, "r=NONCE": true /* older librdkafka */, "r=NONCEother": false} {
		if err := converse(t, func(challenge string) string { return prefix + challenge[2:] }); (err == nil) != accepted {
			t.Errorf("a nonce behind %q gave %v", prefix, err)
		}
	}
}

func FuzzLogin(f *testing.F) {
	f.Add("n,,n=alice,r=abc", "c=biws,r=abc,p=AAAA")
	f.Add("\x00alice\x00guess", "")
	passwords := map[string]string{"alice": "a password that no fuzzer finds: 7f3c9e51d2a8"}
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, exchange := range []Exchange{plainExchange{passwords}, &scramExchange{scramMechanism: newSCRAM("SCRAM-SHA-512", passwords)}} {
			for _, message := range []string{first, second} {
				if _, done, _ := exchange.Step([]byte(message)); done {
					t.Fatalf("%q, %q logged in", first, second)
				}
			}
		}
	})
}
