// The API's codes in plain words.

// A newer node of the cluster may send a code that is not listed.
const spelled = (code = "") => code.replaceAll("_", " ").replace(/^./, letter => letter.toUpperCase());
const wordsFrom = table => code => table[code] ?? spelled(code);

export const healthWords = wordsFrom({ sound: "Playing" });

export const stateWords = wordsFrom({
  starting: "Opening",
  playing: "Open",
  reconnecting: "Trying again",
  ended: "Closed at the end of the video",
  failed: "Given up",
  unassigned: "None, since no node runs the stream",
  unknown: "Not known, since its node does not answer",
});

export const decoderWords = wordsFrom({ software: "decoded on the CPU", nvdec: "decoded on the GPU" });

export const expectationWords = wordsFrom({
  min_fps: "Rate of at least",
  max_age: "Delay of at most",
  max_frozen: "Frozen for at most",
  max_black: "Black for at most",
});

const drops = {
  fps: ["Over the set rate", "The config asks for fewer frames. This is no fault."],
  keyframes_only: ["Not keyframes", "The config asks only for keyframes. This is no fault."],
  motion: ["Still", "They showed no change. This is no fault."],
  clip: ["Within a clip", "Only a clip's last frame counts as published. This is no fault."],
  busy: ["Overtaken", "The pipeline or the model is slower than the camera. Lower fps, or add workers."],
  damaged: ["Damaged", "They came incomplete, or before the first keyframe. If this grows, use TCP."],
  decoder: ["Decoder behind", "The host cannot decode this much. Use the camera's substream, or a GPU."],
  nats: ["NATS away", "NATS was unreachable. Check the server and the link to it."],
  detector: ["No answer", "No detector answered in time. Start one, or raise its timeout."],
  reply: ["Bad answer", "The model raised an error, or its answer could not be used. The log has the cause."],
  failed: ["Failed", "They were under way when the stream failed, or do not fit its pipeline. The log has the cause."],
};

// dropWords returns a title and an explanation.
export const dropWords = reason => drops[reason] ?? [spelled(reason), ""];
