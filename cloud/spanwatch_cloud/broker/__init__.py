"""The MQTT broker: embedded on loopback, or Mosquitto with TLS."""
