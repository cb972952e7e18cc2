package cli

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/broker"
	"example.com/tidemark/internal/text"
)

// brokerFlags are the flags of broker, which up shares.
type brokerFlags struct {
	listen, dataDir, config, fsync string
	topics, settings               []string
}

func (f *brokerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "", "`host:port` to listen on; port 0 picks a free one (default 127.0.0.1:9092)")
	flags.StringVar(&f.dataDir, "data-dir", "", "`directory` to keep the data in (default: the user's data directory)")
	flags.StringArrayVar(&f.topics, "topic", nil, "create this topic unless it exists, as `name[:partitions]`; may be repeated")
	flags.StringArrayVar(&f.settings, "set", nil, "a broker setting under Kafka's name, as `key=value`; may be repeated")
	flags.StringVar(&f.fsync, "fsync", "always", "`always` acknowledges only what is on disk; never leaves flushing to the system")
	_ = cmd.MarkFlagDirname("data-dir")
	_ = cmd.RegisterFlagCompletionFunc("fsync", cobra.FixedCompletions([]string{"always", "never"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *brokerFlags) brokerConfig() (broker.Config, error) {
	cfg := broker.Config{
		DataDir: f.dataDir, Listen: f.listen, SettingsFile: f.config, NoSync: f.fsync == "never",
		Topics: map[string]int32{}, Settings: map[string]string{},
	}
	if f.fsync != "always" && f.fsync != "never" {
		return cfg, usageErrorf("--fsync is %q, and must be always or never", f.fsync)
	}
	for _, topic := range f.topics {
		name, count, hasCount := strings.Cut(topic, ":")
		if !hasCount {
			count = "1"
		}
		partitions, err := strconv.ParseInt(count, 10, 32)
		if err != nil || partitions < 1 {
			return cfg, usageErrorf("--topic is %q, and must be name:partitions, such as orders:3", topic)
		}
		cfg.Topics[name] = int32(partitions)
	}
	for _, setting := range f.settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return cfg, usageErrorf("--set takes key=value, such as num.partitions=3")
		}
		cfg.Settings[strings.TrimSpace(key)] = value
	}
	return cfg, nil
}

func (a *app) brokerCommand() *cobra.Command {
	var flags brokerFlags
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Run the embedded Kafka broker",
		Long: `Run a durable single-node Kafka broker until it is interrupted.

Settings have Kafka's names and defaults. They come from --config, then from
KAFKA_* variables, then from --set, and the last wins.`,
		Example: `  tidemark broker --topic orders:3
  tidemark broker --listen 127.0.0.1:0 --data-dir ./data --fsync never
  tidemark broker --config server.properties --set log.retention.hours=24`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, err := a.startBroker(&flags)
			if err != nil {
				return err
			}
			select {
			case <-cmd.Context().Done():
			case <-b.Done():
			}
			return b.Close()
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.config, "config", "", "a server.properties `file`; KAFKA_* variables and --set overrule it")
	return cmd
}

// startBroker starts the broker and prints its addresses.
func (a *app) startBroker(flags *brokerFlags) (*broker.Broker, error) {
	cfg, err := flags.brokerConfig()
	if err != nil {
		return nil, err
	}
	cfg.Environ, cfg.Logger = a.Environ, slog.New(slog.NewTextHandler(a.Stderr, nil))
	b, err := broker.Start(cfg)
	if err != nil {
		return nil, err
	}
	var ready strings.Builder
	for _, l := range b.Listeners() {
		fmt.Fprintf(&ready, "Broker listening on %s (%s)\n", l.Addr, text.Safe(l.Name))
	}
	fmt.Fprintf(a.Stdout, "%sData in %s\n", &ready, text.Safe(b.DataDir()))
	return b, nil
}
