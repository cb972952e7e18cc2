import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Runs Java consumers until it is killed. It takes the arguments of librdkafka.py. */
public final class Consumers {
  private Consumers() {}

  /** Starts a thread for each member. */
  public static void main(String[] args) {
    for (String text : List.of(args).subList(1, args.length)) {
      Map<String, String> workload = new HashMap<>();
      for (String pair : text.split(",")) {
        workload.put(pair.split("=")[0], pair.split("=")[1]);
      }
      int members = Integer.parseInt(workload.getOrDefault("members", "1"));
      for (int i = 1; i <= members; i++) {
        int member = i;
        new Thread(() -> consume(args[0], workload, member)).start();
      }
    }
    System.out.println("started");
  }

  private static int millis(Map<String, String> workload, String name) {
    return (int) (1000 * Double.parseDouble(workload.get(name)));
  }

  /** Each poll acknowledges the records of the one before. */
  private static void share(String topic, Map<String, Object> settings) {
    ByteArrayDeserializer bytes = new ByteArrayDeserializer();
    try (KafkaShareConsumer<byte[], byte[]> consumer =
        new KafkaShareConsumer<>(settings, bytes, bytes)) {
      consumer.subscribe(List.of(topic));
      while (true) {
        consumer.poll(Duration.ofSeconds(1));
      }
    }
  }

  /** With max_poll, the second member overruns it again and again. */
  private static void consume(String bootstrap, Map<String, String> workload, int member) {
    String group = workload.get("group");
    Map<String, Object> settings = new HashMap<>();
    settings.put("bootstrap.servers", bootstrap);
    settings.put("group.id", group);
    settings.put("client.id", group + "-" + member);
    if (workload.get("protocol").equals("share")) {
      share(group, settings);
      return;
    }
    settings.put("group.protocol", workload.get("protocol"));
    settings.put("auto.commit.interval.ms", millis(workload, "commit_every"));
    settings.put("fetch.max.wait.ms", 2000);
    if (workload.get("protocol").equals("classic")) {
      settings.put("heartbeat.interval.ms", 1000);
    }
    boolean overruns = workload.containsKey("max_poll") && member == 2;
    if (overruns) {
      settings.put("max.poll.interval.ms", millis(workload, "max_poll"));
    }
    ByteArrayDeserializer bytes = new ByteArrayDeserializer();
    try (KafkaConsumer<byte[], byte[]> consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      consumer.subscribe(List.of(group));
      while (true) {
        if (!consumer.poll(Duration.ofSeconds(1)).isEmpty() && overruns) {
          Thread.sleep(millis(workload, "max_poll") * 7L / 4);
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
