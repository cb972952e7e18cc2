package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"example.com/tidemark/internal/monitor/api"
)

func TestEventsKeepTheRemarksOfEveryPage(t *testing.T) {
	pages := map[string]string{
		"":  `{"events": [{"group": "new"}], "errors": ["blind", "2 left out"], "next": "2"}`,
		"2": `{"events": [{"group": "old"}], "errors": ["blind"]}`,
	}
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.ClusterHeader, "id")
		fmt.Fprint(w, pages[r.FormValue("before")])
	}))
	defer monitor.Close()
	client, err := api.New(api.Options{URL: monitor.URL})
	if err != nil {
		t.Fatal(err)
	}
	events, remarks, err := client.Events(t.Context(), api.EventQuery{})
	if err != nil || len(events) != 2 || !slices.Equal(remarks, []string{"blind", "2 left out"}) {
		t.Errorf("got %v, %q, %v", events, remarks, err)
	}
}
