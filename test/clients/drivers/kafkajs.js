// The driver for KafkaJS. README.md has the protocol.
const { once } = require("node:events");
const { text } = require("node:stream/consumers");
const { Kafka, Partitioners } = require("kafkajs");

async function produce(kafka, topic) {
  const lines = (await text(process.stdin)).trimEnd().split("\n");
  const messages = lines.map((line) => line.split(":")).map(([key, value]) => ({ key, value }));
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic, messages });
  await producer.disconnect();
}

async function consume(kafka, topic, groupId) {
  const stopped = once(process, "SIGTERM");
  // It sends heartbeats only between fetches.
  const consumer = kafka.consumer({ groupId, heartbeatInterval: 500, maxWaitTimeInMs: 500 });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message }) => {
      console.log(`${partition} ${message.offset} ${message.key}:${message.value}`);
    },
  });
  await stopped;
  await consumer.disconnect();
}

const [command, bootstrap, ...rest] = process.argv.slice(2);
const logToStderr = () => (entry) => console.error(entry.label, JSON.stringify(entry.log));
({ produce, consume })[command](new Kafka({ brokers: [bootstrap], logCreator: logToStderr }), ...rest);
