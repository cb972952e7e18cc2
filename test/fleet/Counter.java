import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * Counts records exactly once, through a repartition topic that Streams purges as it goes.
 * Usage: Counter BOOTSTRAP APPLICATION STATE_DIR. It reads the topic named as the application.
 */
public final class Counter {
  private Counter() {}

  /** Starts the application, which runs until it is killed. */
  public static void main(String[] args) {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("application.id", args[1]);
    settings.put("state.dir", args[2]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("repartition.purge.interval.ms", 1000);
    settings.put("default.dsl.store", "in_memory");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    StreamsBuilder builder = new StreamsBuilder();
    builder.<String, String>stream(args[1]).groupBy((key, value) -> key.substring(0, 1)).count();
    new KafkaStreams(builder.build(), settings).start();
    System.out.println("started");
  }
}
