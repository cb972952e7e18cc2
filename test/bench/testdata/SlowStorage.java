import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.server.log.remote.storage.LogSegmentData;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentId;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteResourceNotFoundException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageManager;

/** Remote storage in memory, where each read of a segment takes 150 ms and prints a line. */
public final class SlowStorage implements RemoteStorageManager {
  private record Segment(byte[] log, Map<IndexType, byte[]> indexes) {}

  private final Map<RemoteLogSegmentId, Segment> segments = new ConcurrentHashMap<>();

  @Override
  public Optional<RemoteLogSegmentMetadata.CustomMetadata> copyLogSegmentData(
      RemoteLogSegmentMetadata segment, LogSegmentData data) throws RemoteStorageException {
    try {
      Map<IndexType, byte[]> indexes = new EnumMap<>(IndexType.class);
      indexes.put(IndexType.OFFSET, Files.readAllBytes(data.offsetIndex()));
      indexes.put(IndexType.TIMESTAMP, Files.readAllBytes(data.timeIndex()));
      byte[] log = Files.readAllBytes(data.logSegment());
      segments.put(segment.remoteLogSegmentId(), new Segment(log, indexes));
      return Optional.empty();
    } catch (IOException e) {
      throw new RemoteStorageException(e);
    }
  }

  @Override
  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start)
      throws RemoteStorageException {
    return fetchLogSegment(segment, start, segment.segmentSizeInBytes() - 1);
  }

  @Override
  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start, int end)
      throws RemoteStorageException {
    System.out.println("remote read");
    try {
      Thread.sleep(150);
    } catch (InterruptedException e) {
      throw new RemoteStorageException(e);
    }
    return new ByteArrayInputStream(
        segments.get(segment.remoteLogSegmentId()).log(), start, end - start + 1);
  }

  @Override
  public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type)
      throws RemoteStorageException {
    byte[] index = segments.get(segment.remoteLogSegmentId()).indexes().get(type);
    if (index == null) {
      throw new RemoteResourceNotFoundException("it has no index of type " + type);
    }
    return new ByteArrayInputStream(index);
  }

  @Override
  public void deleteLogSegmentData(RemoteLogSegmentMetadata segment) {
    segments.remove(segment.remoteLogSegmentId());
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
