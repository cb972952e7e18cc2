import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The driver for Kafka's Java client. README.md has the protocol. */
final class JavaDriver {
  private JavaDriver() {}

  public static void main(String[] args) throws ExecutionException, InterruptedException {
    switch (args[0]) {
      case "produce" -> produce(settings(args, 3), args[2]);
      case "consume" -> consume(settings(args, 4), args[2], args[3]);
      default -> throw new IllegalArgumentException("unknown command " + args[0]);
    }
  }

  private static Properties settings(String[] args, int firstProperty) {
    var settings = new Properties();
    settings.put("bootstrap.servers", args[1]);
    for (String property : Arrays.copyOfRange(args, firstProperty, args.length)) {
      String[] pair = property.split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    return settings;
  }

  private static void produce(Properties settings, String topic)
      throws ExecutionException, InterruptedException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(settings, text, text)) {
      var results =
          input
              .lines()
              .map(line -> line.split(":", 2))
              .map(pair -> producer.send(new ProducerRecord<>(topic, pair[0], pair[1])))
              .toList();
      for (var result : results) {
        result.get();
      }
    }
  }

  private static void consume(Properties settings, String topic, String group) {
    settings.put("group.id", group);
    settings.put("auto.offset.reset", "earliest");
    settings.put("auto.commit.interval.ms", "200");

    // Left alone, the JVM would exit with 143 on SIGTERM, however the consumer closed.
    var stop = new AtomicBoolean();
    var exitCode = new CompletableFuture<Integer>();
    Runnable shutdown =
        () -> {
          stop.set(true);
          Runtime.getRuntime().halt(exitCode.join());
        };
    Runtime.getRuntime().addShutdownHook(new Thread(shutdown));

    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      consumer.subscribe(List.of(topic));
      while (!stop.get()) {
        for (var r : consumer.poll(Duration.ofMillis(100))) {
          System.out.println(r.partition() + " " + r.offset() + " " + r.key() + ":" + r.value());
        }
      }
    } catch (RuntimeException e) {
      e.printStackTrace();
      exitCode.complete(1);
    }
    exitCode.complete(0);
  }
}
