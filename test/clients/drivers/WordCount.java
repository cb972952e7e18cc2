import java.time.Duration;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;

/**
 * Counts the values of a topic with Kafka Streams, exactly once, and writes each new count.
 *
 * <p>Its arguments are BOOTSTRAP FROM TO STATE_DIR STUCK_AT. When it has written the count of the
 * word STUCK_AT, it stops for good with that transaction open.
 */
final class WordCount {
  private WordCount() {}

  public static void main(String[] args) {
    var builder = new StreamsBuilder();
    var counts =
        builder.<String, String>stream(args[1])
            .groupBy((key, word) -> word)
            .count()
            .toStream()
            .mapValues(count -> count.toString());
    counts.to(args[2]);
    counts.foreach(
        (word, count) -> {
          while (word.equals(args[4])) {
            LockSupport.park();
          }
        });

    var streams = new KafkaStreams(builder.build(), settings(args[0], args[1], args[3]));
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofSeconds(30))));
    streams.start();
  }

  private static StreamsConfig settings(String bootstrap, String id, String stateDir) {
    return new StreamsConfig(
        Map.of(
            "bootstrap.servers", bootstrap,
            "application.id", id,
            "state.dir", stateDir,
            "processing.guarantee", "exactly_once_v2",
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class,
            "statestore.cache.max.bytes", "0",
            "main.consumer.group.instance.id", "counter",
            "main.consumer.heartbeat.interval.ms", "500",
            "producer.transaction.timeout.ms", "600000"));
  }
}
