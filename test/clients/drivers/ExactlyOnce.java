import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Copies a topic in upper case, ten records to a transaction.
 *
 * <p>Its arguments are BOOTSTRAP FROM TO GROUP PROTOCOL. With a transaction's records and offsets
 * sent, it prints "open OFFSET" with the first offset read, and waits for "commit" or "abort" on
 * standard input. It answers "done".
 */
final class ExactlyOnce {
  private ExactlyOnce() {}

  public static void main(String[] args) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (var producer = newProducer(args[0], args[3]);
        var consumer = newConsumer(args[0], args[3], args[4])) {
      producer.initTransactions();
      consumer.subscribe(List.of(args[1]));
      while (true) {
        var records = consumer.poll(Duration.ofMillis(100));
        if (records.isEmpty()) {
          continue;
        }
        producer.beginTransaction();
        for (var record : records) {
          producer.send(new ProducerRecord<>(args[2], record.value().toUpperCase(Locale.ROOT)));
        }
        producer.flush();
        producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
        System.out.println("open " + records.iterator().next().offset());

        if ("commit".equals(input.readLine())) {
          producer.commitTransaction();
        } else {
          producer.abortTransaction();
          rewind(consumer, records);
        }
        System.out.println("done");
      }
    }
  }

  /** Goes back to the broker's commits, so that a leaked offset shows as lost records. */
  private static void rewind(KafkaConsumer<?, ?> consumer, ConsumerRecords<?, ?> records) {
    consumer
        .committed(records.partitions())
        .forEach((partition, at) -> consumer.seek(partition, at == null ? 0 : at.offset()));
  }

  private static KafkaProducer<String, String> newProducer(String bootstrap, String id) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", bootstrap,
            "transactional.id", id,
            "transaction.timeout.ms", "600000");
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  private static KafkaConsumer<String, String> newConsumer(
      String bootstrap, String group, String protocol) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", bootstrap,
            "group.id", group,
            "group.protocol", protocol,
            "group.instance.id", "copier",
            "auto.offset.reset", "earliest",
            "enable.auto.commit", "false",
            "isolation.level", "read_committed",
            "max.poll.records", "10");
    return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
  }
}
