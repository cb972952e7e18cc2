package web

import (
	"fmt"
	"hash/fnv"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const shownRanges = 10

var formats = template.FuncMap{
	"safe":        text.Safe,
	"safeLines":   text.SafeLines,
	"duration":    text.Duration,
	"plural":      text.Plural[int],
	"number":      func(n int) string { return text.Count(int64(n)) },
	"count":       present.Page.Count,
	"unread":      present.Page.Unread,
	"timeLag":     present.Page.TimeLag,
	"rate":        present.Page.Rate,
	"totals":      present.Page.Totals,
	"tone":        present.ToneOf,
	"ok":          func(v lag.Verdict) bool { return v == lag.OK },
	"logBar":      newLogBar,
	"total":       text.Count,
	"key":         key,
	"firstRanges": func(all []timeline.Range) []timeline.Range { return all[:min(len(all), shownRanges)] },
	"ranges":      ranges,
	"words":       words,
	"at":          percent,
	"positive":    func(n *int64) bool { return n != nil && *n > 0 },
	"percent":     func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"relative":    relative,
	"ago":         ago,
	"host":        func(host string) string { return text.Safe(strings.TrimPrefix(host, "/")) }, // as Java writes an address
}

func words(word any) string { return strings.ReplaceAll(fmt.Sprint(word), "_", " ") }

// percent writes a position in a picture.
func percent(x float64) string { return strconv.FormatFloat(math.Round(100*x)/100, 'f', -1, 64) + "%" }

func relative(now, t time.Time) string {
	if t.After(now) {
		return "in " + text.Duration(t.Sub(now))
	}
	return ago(now.Sub(t))
}

func ago(age time.Duration) string {
	if age < time.Second {
		return "just now"
	}
	return text.Duration(age.Truncate(time.Second)) + " ago"
}

// key makes an element's id from any names, so that a refresh can tell a row that moved from a new one.
func key(names ...any) string {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%#v", names)
	return "k" + strconv.FormatUint(hash.Sum64(), 36)
}

// ranges writes ascending partitions as 0–3, 7.
func ranges(partitions []int32) string {
	var runs []string
	for start, i := 0, 0; i < len(partitions); i++ {
		if i+1 < len(partitions) && partitions[i+1] == partitions[i]+1 {
			continue
		}
		run := fmt.Sprint(partitions[start])
		if i > start {
			run += fmt.Sprint("–", partitions[i])
		}
		runs, start = append(runs, run), i+1
	}
	return strings.Join(runs, ", ")
}
