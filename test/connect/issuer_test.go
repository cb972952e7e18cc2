package connect_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"
)

const clientSecret = "o+/=-secret"

// startIssuer serves signed tokens at /token, and at /keys the key with which
// Kafka checks them, until the tests end.
func startIssuer() (url string, err error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	encode := base64.RawURLEncoding.EncodeToString
	routes := http.NewServeMux()
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "use": "sig", "e": "AQAB", "n": %q}]}`, encode(key.N.Bytes()))
	})
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "app" || secret != clientSecret || r.PostFormValue("scope") != "kafka" {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		now := time.Now().Unix()
		claims := fmt.Appendf(nil, `{"iss": "test", "aud": "kafka", "sub": "app", "scope": "kafka", "iat": %d, "exp": %d}`, now, now+3600)
		signed := encode([]byte(`{"alg": "RS256", "kid": "1"}`)) + "." + encode(claims)
		digest := sha256.Sum256([]byte(signed))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "%s.%s", "expires_in": 3600}`, signed, encode(signature))
	})
	return httptest.NewServer(routes).URL, nil
}
