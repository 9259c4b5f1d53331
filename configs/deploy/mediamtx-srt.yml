# Relays an SRT source to RTSP, for streamd on the same host. Run `mediamtx mediamtx-srt.yml`,
# and give the stream `source: rtsp://127.0.0.1:8554/camera`.
rtspAddress: 127.0.0.1:8554
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false # its own SRT server, which reading from another does not need
paths:
  camera:
    # Keep the parameters that the sender asks for, such as streamid and passphrase.
    source: srt://encoder.example:8890?streamid=read:camera
