class HttpError extends Error {
  constructor(status, message) {
    super(message);
    Error.captureStackTrace?.(this, this.constructor);
    this.name = this.constructor.name;
    this.status = status;
  }
}
function loadUser(id) {
  throw new HttpError(404, `User ${id} not found`);
}
try {
  loadUser(7);
} catch (err) {
  const [head, frame] = err.stack.split("\n");
  console.log(head, frame.trim().split(" ")[1], frame.match(/:(\d+):\d+\)$/)[1]);
  console.log(JSON.stringify(err), Object.keys(err), Object.getOwnPropertyNames(new Error("x")).sort());
}
