# A published port reaches a container from outside its loopback, so both servers listen wider and demand a token.
nats:
  listen: 0.0.0.0:4222
  token: ${NATS_TOKEN}
http:
  listen: 0.0.0.0:9480
  token: ${HTTP_TOKEN}
streams:
  test:
    source: lavfi:testsrc2=size=1280x720:rate=10
    pipeline: yolo
