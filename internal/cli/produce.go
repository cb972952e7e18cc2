package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/term"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/text"
)

type produce struct {
	*clientFlags
	topic       string
	key         []byte // nil for no key
	separator   string
	headers     []kgo.RecordHeader
	partition   int32
	pinned      bool // to partition
	compression string
	batchLimit  atomic.Int32 // known only once the client exists
}

func (a *app) produceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Send each line of standard input as a record",
		Long: `Send each line of standard input as a record, an empty line included. The
topic must exist. Keys choose partitions as they do in the Java client.

The result counts only records that all in-sync replicas acknowledged. At the
first line that fails, or is not acknowledged within --timeout, reading stops
and the exit code is 1.`,
		Example: `  echo hello | tidemark produce orders
  tidemark produce orders --key-separator : --header source=import < orders.txt`,
		Args: namedArgs("TOPIC"),
	}
	p := &produce{clientFlags: a.addClientFlags(cmd)}
	f := cmd.Flags()
	key := f.StringP("key", "k", "", "the `key` of every record")
	f.StringVarP(&p.separator, "key-separator", "K", "", "each line is a key, this `text` (\\t for a tab), and a value")
	headers := f.StringArrayP("header", "H", nil, "header of every record as `name=value`; repeatable")
	f.Int32VarP(&p.partition, "partition", "p", 0, "send every record to the partition with this `number`")
	f.StringVarP(&p.compression, "compression", "z", "", "`codec`: none, gzip, snappy, lz4 or zstd\n(else the compression.type property, else none)")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p.topic, p.pinned = args[0], f.Changed("partition")
		if f.Changed("key") {
			p.key = []byte(*key)
		}
		if f.Changed("key-separator") && p.separator == "" {
			return usageErrorf("--key-separator must not be empty")
		}
		p.separator = strings.ReplaceAll(p.separator, `\t`, "\t")
		for _, header := range *headers {
			parsed, err := parseHeader(header)
			if err != nil {
				return usageErrorf("--header %q is %w", header, err)
			}
			p.headers = append(p.headers, parsed)
		}
		return p.run(cmd.Context())
	}
	return cmd
}

func parseHeader(pair string) (kgo.RecordHeader, error) {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return kgo.RecordHeader{}, errors.New("not of the form name=value")
	}
	return kgo.RecordHeader{Key: name, Value: []byte(value)}, nil
}

func wantsIdempotence(settings *connect.Settings) bool {
	value, _ := settings.Get("enable.idempotence")
	return !strings.EqualFold(value, "false")
}

func (p *produce) run(ctx context.Context) error {
	settings, err := p.settings()
	if err != nil {
		return err
	}
	options, err := p.options(settings)
	if err != nil {
		return err
	}
	kafka, err := p.cluster(ctx, options...)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	if err := kafka.Writable(ctx); err != nil {
		return err
	}
	if err := p.checkTopic(ctx, kafka); err != nil {
		return err
	}
	sent := newDeliveries(kafka.Client(), p.timeout)
	inputErr := p.sendLines(ctx, sent)
	report, failedLine, deliveryErr := sent.finish()
	if deliveryErr != nil {
		deliveryErr = fmt.Errorf("line %d: %w (%s sent, %s acknowledged; the others may or may not have been written)",
			failedLine, p.explain(deliveryErr), text.Plural(report.Records+report.Unacknowledged, "record"), text.Count(report.Records))
	}
	return errors.Join(deliveryErr, inputErr, p.print(report))
}

func (p *produce) options(settings *connect.Settings) ([]kgo.Opt, error) {
	codec, err := settings.Compression(p.compression)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	p.batchLimit.Store(cluster.DefaultBatchLimit)
	options := []kgo.Opt{
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytesFn(func(string) int32 { return p.batchLimit.Load() }),
		kgo.MaxBufferedBytes(cluster.LargestBatch),
		kgo.StopProducerOnDataLossDetected(),
	}
	if p.pinned {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	if !wantsIdempotence(settings) {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	return options, nil
}

// checkTopic fails before any input is consumed, and learns the topic's limit.
func (p *produce) checkTopic(ctx context.Context, kafka *cluster.Cluster) error {
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	topic, err := kafka.FindTopic(ctx, p.topic)
	switch {
	case err != nil:
		return p.explain(err)
	case cluster.TopicIsMissing(topic):
		return fmt.Errorf("topic %q does not exist; create it with: %s", p.topic, p.suggest("topic create", []string{p.topic}))
	case topic.ErrorCode != 0:
		return cluster.TopicError(topic)
	case p.partition < 0 || int(p.partition) >= len(topic.Partitions):
		return fmt.Errorf("topic %q has no partition %d: its last is %d", p.topic, p.partition, len(topic.Partitions)-1)
	}
	// Producers are often not allowed to read settings; Kafka's default then applies.
	const setting = "max.message.bytes"
	if limit, known := kafka.TopicConfigs(ctx, []string{p.topic}, setting)[p.topic].Value.Int(setting); known {
		p.batchLimit.Store(int32(min(max(limit, cluster.SmallestBatch), cluster.LargestBatch)))
	}
	return nil
}

// sendLines returns when the input ends, is at fault, or a delivery fails.
func (p *produce) sendLines(ctx context.Context, sent *deliveries) error {
	file, isFile := p.app.Stdin.(*os.File)
	typed := isFile && term.IsTerminal(int(file.Fd()))
	if typed {
		fmt.Fprintln(p.app.Stderr, "Type one record a line. Ctrl-D ends.")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := readLines(ctx, p.app.Stdin, p.longestLine())
	for number := int64(1); ; number++ {
		var line inputLine
		select {
		case <-sent.failed:
			return nil
		case <-ctx.Done():
		case line = <-lines:
		}
		// An interrupt also ends the program that feeds us, which looks like the end.
		if interrupted := ctx.Err() != nil; interrupted && !typed {
			line = inputLine{err: errors.New("interrupted")}
		} else if interrupted || line.end {
			return nil
		}
		record, err := p.record(line)
		if err != nil {
			return fmt.Errorf("line %d: %w; nothing from this line on was sent", number, err)
		}
		sent.send(number, record)
	}
}

func (p *produce) longestLine() int {
	return max(int(p.batchLimit.Load())-cluster.BatchBytes(&kgo.Record{Key: p.key, Headers: p.headers}), 0)
}

func (p *produce) record(line inputLine) (*kgo.Record, error) {
	if line.err != nil {
		return nil, line.err
	}
	record := &kgo.Record{Topic: p.topic, Partition: p.partition, Key: p.key, Value: line.text, Headers: p.headers}
	if p.separator != "" {
		var found bool
		if record.Key, record.Value, found = bytes.Cut(line.text, []byte(p.separator)); !found {
			return nil, fmt.Errorf("no %q between key and value", p.separator)
		}
	}
	return record, nil
}

func (p *produce) print(report deliveryReport) error {
	if p.json() {
		return writeJSON(p.app.Stdout, struct {
			Topic string `json:"topic"`
			deliveryReport
		}{p.topic, report})
	}
	if _, err := fmt.Fprintf(p.app.Stdout, "Produced %s to %s.\n", text.Plural(report.Records, "record"), text.Safe(p.topic)); err != nil || report.Records == 0 {
		return err
	}
	headings := []string{"PARTITION", "RECORDS", "FIRST-OFFSET", "LAST-OFFSET"}
	table := text.NewTable(headings...).AlignRight(headings...)
	for _, row := range report.Partitions {
		table.Add(fmt.Sprint(row.Partition), fmt.Sprint(row.Records), numberCell(row.FirstOffset), numberCell(row.LastOffset))
	}
	return table.Write(p.app.Stdout)
}
