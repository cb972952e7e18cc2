package server

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
)

// resource is a thing that has settings.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func (c call) describeConfigs(req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	answered := map[resource]bool{}
	for _, want := range req.Resources {
		r := resource{want.ResourceType, want.ResourceName}
		if answered[r] {
			continue // a small request could otherwise ask for a huge reply
		}
		answered[r] = true
		result := kmsg.DescribeConfigsResponseResource{ResourceType: r.kind, ResourceName: r.name}
		all, err := c.settingsOf(r)
		result.ErrorCode, result.ErrorMessage = refuse.Fields(err)
		for _, setting := range all {
			if len(want.ConfigNames) == 0 || slices.Contains(want.ConfigNames, setting.Name) {
				result.Configs = append(result.Configs, describeSetting(setting, r.kind, req.IncludeSynonyms))
			}
		}
		resp.Resources = append(resp.Resources, result)
	}
	return resp
}

func (c call) settingsOf(r resource) ([]settings.Described, error) {
	switch {
	case r.kind == kmsg.ConfigResourceTypeTopic:
		if err := store.CheckName(r.name); err != nil {
			return nil, err
		}
		topic, err := c.findTopic(r.name, [16]byte{}, false)
		if err != nil {
			return nil, err
		}
		return c.Settings.Store.TopicDefaults.Describe(topic.Overrides), nil
	case r.kind != kmsg.ConfigResourceTypeBroker:
		return nil, refuse.With(kerr.InvalidRequest, "only topics and the broker have settings here")
	case r.name == "": // the cluster's dynamic defaults
		return nil, nil
	case r.name != strconv.Itoa(int(c.limits.NodeID)):
		return nil, refuse.With(kerr.InvalidRequest, "the only broker is %d", c.limits.NodeID)
	}
	return c.Settings.Describe(), nil
}

func describeSetting(setting settings.Described, of kmsg.ConfigResourceType, withLayers bool) kmsg.DescribeConfigsResponseResourceConfig {
	source := setting.Layers[0].Source
	described := kmsg.DescribeConfigsResponseResourceConfig{
		Name: setting.Name, Value: new(setting.Value()), ConfigType: setting.Type, Source: source,
		IsDefault: source == kmsg.ConfigSourceDefaultConfig, ReadOnly: of == kmsg.ConfigResourceTypeBroker,
	}
	if withLayers {
		for _, layer := range setting.Layers {
			described.ConfigSynonyms = append(described.ConfigSynonyms,
				kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: layer.Name, Value: &layer.Value, Source: layer.Source})
		}
	}
	return described
}

// alterConfigs replaces all of a topic's overrides.
func (c call) alterConfigs(req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, want := range req.Resources {
		result := kmsg.AlterConfigsResponseResource{ResourceType: want.ResourceType, ResourceName: want.ResourceName}
		err := c.configure(resource{want.ResourceType, want.ResourceName}, req.ValidateOnly, func(overrides map[string]string) error {
			clear(overrides)
			for _, setting := range want.Configs {
				if setting.Value == nil {
					return errNoValue(setting.Name)
				}
				overrides[setting.Name] = *setting.Value
			}
			return nil
		})
		result.ErrorCode, result.ErrorMessage = refuse.Fields(err)
		resp.Resources = append(resp.Resources, result)
	}
	return resp
}

func errNoValue(name string) error {
	return refuse.With(kerr.InvalidRequest, "the setting %q has no value", name)
}

func (c call) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, want := range req.Resources {
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: want.ResourceType, ResourceName: want.ResourceName}
		twice := repeated(want.Configs, func(change kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return change.Name })
		err := c.configure(resource{want.ResourceType, want.ResourceName}, req.ValidateOnly, func(overrides map[string]string) error {
			for _, change := range want.Configs {
				if twice[change.Name] {
					return errNamedTwice
				}
				if err := c.applyChange(overrides, change); err != nil {
					return err
				}
			}
			return nil
		})
		result.ErrorCode, result.ErrorMessage = refuse.Fields(err)
		resp.Resources = append(resp.Resources, result)
	}
	return resp
}

func (c call) applyChange(overrides map[string]string, change kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	switch {
	case change.Op == kmsg.IncrementalAlterConfigOpDelete:
		delete(overrides, change.Name)
		return nil
	case change.Value == nil:
		return errNoValue(change.Name)
	case change.Op == kmsg.IncrementalAlterConfigOpSet:
		overrides[change.Name] = *change.Value
		return nil
	case change.Op != kmsg.IncrementalAlterConfigOpAppend && change.Op != kmsg.IncrementalAlterConfigOpSubtract:
		return refuse.With(kerr.InvalidRequest, "operation %d on a setting is unknown", change.Op)
	}
	all := c.Settings.Store.TopicDefaults.Describe(overrides)
	at := slices.IndexFunc(all, func(d settings.Described) bool { return d.Name == change.Name && d.Type == kmsg.ConfigTypeList })
	if at < 0 {
		return refuse.With(kerr.InvalidConfig, "%q is not a topic setting that holds a list", change.Name)
	}
	items := settings.SplitList(all[at].Value())
	for _, item := range settings.SplitList(*change.Value) {
		if change.Op == kmsg.IncrementalAlterConfigOpSubtract {
			items = slices.DeleteFunc(items, func(other string) bool { return other == item })
		} else if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	overrides[change.Name] = strings.Join(items, ",")
	return nil
}

func (c call) configure(r resource, dryRun bool, change func(overrides map[string]string) error) error {
	if r.kind != kmsg.ConfigResourceTypeTopic {
		return refuse.With(kerr.InvalidRequest, "only a topic's settings can be changed while the broker runs")
	}
	return c.Topics.Configure(r.name, change, dryRun)
}
