package service_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/service"
	"example.com/tidemark/internal/monitor/web"
)

func TestAlertsLinkToTheExternalURL(t *testing.T) {
	t.Parallel()
	alerts := make(lines, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the wait below
		alerts <- string(body)
	}))
	t.Cleanup(receiver.Close)
	trials, err := service.TryAlerts(t.Context(), service.Options{
		Clusters: []service.Cluster{{Name: "prod"}}, HTTP: web.Access{ExternalURL: "https://ops.example.com/lag/"}, Now: time.Now,
		ConfigFile: writeConfig(t, "alerts: [{type: webhook, url: '"+receiver.URL+"'}]"),
	})
	if err != nil || len(trials) != 1 || trials[0].Err != nil {
		t.Fatalf("got %+v, %v", trials, err)
	}
	alerts.await(t, `"alert":"test"`, `"cluster":"prod"`, `"url":"https://ops.example.com/lag/"`)
}
