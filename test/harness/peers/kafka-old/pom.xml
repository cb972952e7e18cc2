<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example.tidemark</groupId>
  <artifactId>kafka-old-peer</artifactId>
  <version>1</version>
  <!-- The harness gives kafka.version and scala.version. -->
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_${scala.version}</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
  <profiles>
    <!-- The ZooKeeper client of the releases before 2.4 cannot connect on Java 17. -->
    <profile>
      <id>before-2.4</id>
      <activation>
        <property><name>scala.version</name><value>2.12</value></property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>org.apache.zookeeper</groupId>
          <artifactId>zookeeper</artifactId>
          <version>3.5.7</version>
          <exclusions>
            <exclusion><groupId>org.slf4j</groupId><artifactId>slf4j-log4j12</artifactId></exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
