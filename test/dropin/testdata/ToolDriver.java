import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.HexFormat;
import org.apache.kafka.common.utils.internals.Exit;
import org.apache.kafka.tools.consumer.group.ConsumerGroupCommand;

/**
 * Runs the main method of kafka-consumer-groups.sh once for each line of input, which spares
 * starting a JVM each time. A line is "run" and the arguments; the answer is the exit code and both
 * streams. Fields are separated by commas, and texts are in hexadecimal.
 */
public final class ToolDriver {
  private static final HexFormat HEX = HexFormat.of();

  private final ByteArrayOutputStream stdout = new ByteArrayOutputStream();
  private final ByteArrayOutputStream stderr = new ByteArrayOutputStream();
  private String answer;

  private ToolDriver() {}

  /** Serves until the input ends. */
  public static void main(String[] unused) throws IOException {
    PrintStream answers = System.out;
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] args =
          Arrays.stream(line.split(",", -1))
              .skip(1)
              .map(field -> new String(HEX.parseHex(field), UTF_8))
              .toArray(String[]::new);
      answers.println(new ToolDriver().run(args));
    }
  }

  private String run(String[] args) {
    System.setOut(new PrintStream(stdout, true, UTF_8));
    System.setErr(new PrintStream(stderr, true, UTF_8));
    Exit.setExitProcedure(
        (code, message) -> {
          end(code);
          throw new IllegalStateException("the tool has exited");
        });
    try {
      ConsumerGroupCommand.main(args);
      end(0);
    } catch (RuntimeException e) {
      e.printStackTrace();
      end(1);
    }
    return answer;
  }

  /** Only the first end counts: the tool catches what stands in for its exit, and prints more. */
  private void end(int code) {
    if (answer == null) {
      answer = code + "," + encode(stdout) + "," + encode(stderr);
    }
  }

  private static String encode(ByteArrayOutputStream stream) {
    return HEX.formatHex(stream.toByteArray());
  }
}
