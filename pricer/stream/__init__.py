"""The live pricer: the Faust agent, its Kafka topics, its Redis state and its metrics."""
