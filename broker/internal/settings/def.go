// Package settings reads the broker's and the topics' settings, under Kafka's names.
package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxInt  = math.MaxInt32
	maxLong = math.MaxInt64
)

// def is one setting of a T.
type def[T any] struct {
	name     string
	kind     kmsg.ConfigType
	fallback string
	// apply checks a value and stores it.
	apply func(*T, string) error
	// synonyms are the broker settings that give a topic setting its default, strongest first.
	synonyms []synonym
}

// synonym is a broker setting whose value, times unit, is that of a topic setting.
type synonym struct {
	name string
	unit int64
}

func (d def[T]) from(name string, others ...synonym) def[T] {
	d.synonyms = append([]synonym{{name, 1}}, others...)
	return d
}

func (d def[T]) set(target *T, name, value string) error {
	if err := d.apply(target, strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s is %q, and must be %w", name, value, err)
	}
	return nil
}

func find[T any](defs []def[T], name string) (def[T], bool) {
	at := slices.IndexFunc(defs, func(d def[T]) bool { return d.name == name })
	if at < 0 {
		return def[T]{}, false
	}
	return defs[at], true
}

// parsed makes a def from a parser. With a nil store the value is checked and has no effect.
func parsed[T, V any](name string, kind kmsg.ConfigType, fallback string, parse func(string) (V, error), store func(*T, V)) def[T] {
	return def[T]{name: name, kind: kind, fallback: fallback, apply: func(target *T, text string) error {
		value, err := parse(text)
		if err == nil && store != nil {
			store(target, value)
		}
		return err
	}}
}

func number[T any](name string, fallback, least, most int64, store func(*T, int64)) def[T] {
	kind := kmsg.ConfigTypeInt
	if most > maxInt {
		kind = kmsg.ConfigTypeLong
	}
	return parsed(name, kind, strconv.FormatInt(fallback, 10), func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("a whole number from %d to %d", least, most)
		}
		return n, nil
	}, store)
}

// period is a number of units. One too long for a Duration is capped at about 146 years.
func period[T any](name string, fallback, unit time.Duration, least int64, field func(*T) *time.Duration) def[T] {
	return number(name, int64(fallback/unit), least, maxLong, func(target *T, n int64) {
		*field(target) = time.Duration(min(n, int64(maxLong/2/unit))) * unit
	})
}

func boolean[T any](name string, fallback bool, store func(*T, bool)) def[T] {
	return parsed(name, kmsg.ConfigTypeBoolean, strconv.FormatBool(fallback), func(text string) (bool, error) {
		lower := strings.ToLower(text)
		return lower == "true", oneOf(lower, "true", "false")
	}, store)
}

// choice takes one of the options. The first is the default.
func choice[T any](name string, options []string, store func(*T, string)) def[T] {
	return parsed(name, kmsg.ConfigTypeString, options[0], func(text string) (string, error) { return text, oneOf(text, options...) }, store)
}

// list takes any of the options, or anything if there are none.
func list[T any](name, fallback string, options []string, store func(*T, []string)) def[T] {
	return parsed(name, kmsg.ConfigTypeList, fallback, func(text string) ([]string, error) {
		items := SplitList(text)
		for _, item := range items {
			if options != nil && !slices.Contains(options, item) {
				return nil, fmt.Errorf("a list of %s", strings.Join(options, ", "))
			}
		}
		return items, nil
	}, store)
}

func text[T any](name string, store func(*T, string)) def[T] {
	return parsed(name, kmsg.ConfigTypeString, "", func(text string) (string, error) { return text, nil }, store)
}

func oneOf(value string, options ...string) error {
	if !slices.Contains(options, value) {
		return fmt.Errorf("one of %s", strings.Join(options, ", "))
	}
	return nil
}

// SplitList returns the items of a comma-separated value.
func SplitList(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
