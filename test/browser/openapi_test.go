package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"example.com/tidemark/test/harness"
)

func TestTheAPIIsAsItsDescriptionSays(t *testing.T) {
	described, err := openapi3.NewLoader().LoadFromFile(filepath.Join(harness.Root(t), "docs", "openapi.yaml"))
	if err == nil {
		err = described.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	// The description leaves room for later fields. Here it may not, so that none goes undescribed.
	for _, schema := range described.Components.Schemas {
		schema.Value.AdditionalProperties.Has = new(false)
	}
	url, _ := startDemo(t)
	for address, status := range map[string]int{
		"/api/v1/groups": 200, "/api/v1/group?name=invoicing": 200, "/api/v1/group?name=absent": 404, "/api/v1/group": 400,
		"/api/v1/status": 200, "/api/v1/events": 200, "/api/v1/events?limit=0": 400, "/api/v1/history": 200,
		"/api/v1/backlog?name=invoicing": 200, "/api/v1/backlog?name=absent": 404,
	} {
		var body any
		harness.Eventually(t, address, func() error {
			resp, err := http.Get(url + address)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != status {
				return fmt.Errorf("status %d", resp.StatusCode)
			}
			return json.NewDecoder(resp.Body).Decode(&body)
		})
		path, _, _ := strings.Cut(address, "?")
		if err := described.Paths.Find(path).Get.Responses.Status(status).Value.Content.Get("application/json").Schema.Value.VisitJSON(body); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}
