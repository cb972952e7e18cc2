package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/text"
)

// outputFormat is the value of --output.
type outputFormat string

const (
	outputTable outputFormat = "table"
	outputJSON  outputFormat = "json"
)

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(s string) error {
	if s != string(outputTable) && s != string(outputJSON) {
		return errors.New("want table or json")
	}
	*f = outputFormat(s)
	return nil
}

func addOutputFlag(cmd *cobra.Command, f *outputFormat) {
	*f = outputTable
	cmd.Flags().VarP(f, "output", "o", "table or json")
	// This fails only for a flag that is missing or already has a completion.
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{string(outputTable), string(outputJSON)}, cobra.ShellCompDirectiveNoFileComp))
}

// writeJSON prints v as an indented document.
func writeJSON(w io.Writer, v any) error { return encodeJSON(w, v, "", "  ") }

// writeJSONLine prints v on one line, for a stream of objects.
func writeJSONLine(w io.Writer, v any) error { return encodeJSON(w, v, "", "") }

func encodeJSON(w io.Writer, v any, prefix, indent string) error {
	enc := json.NewEncoder(safeJSONWriter{w})
	enc.SetEscapeHTML(false)
	enc.SetIndent(prefix, indent)
	return enc.Encode(v)
}

// safeJSONWriter escapes characters that a terminal would act on. Each Write must
// hold whole characters, as those of a json.Encoder do.
type safeJSONWriter struct{ io.Writer }

func (w safeJSONWriter) Write(p []byte) (int, error) {
	if _, err := w.Writer.Write(text.SafeJSON(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}
