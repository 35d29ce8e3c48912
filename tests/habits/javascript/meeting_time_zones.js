const meeting = new Date("2024-07-10T15:30:00Z");
for (const timeZone of ["America/New_York", "Europe/London", "Asia/Kolkata", "Asia/Tokyo", "Australia/Sydney", "UTC"]) {
  console.log(timeZone.padEnd(18), meeting.toLocaleString("en-US", { timeZone, dateStyle: "medium", timeStyle: "short" }));
  console.log(" ".repeat(18), meeting.toLocaleTimeString("en-US", { timeZone, hour: "2-digit", minute: "2-digit", timeZoneName: "short" }));
}
const parts = new Intl.DateTimeFormat("en-CA", {
  timeZone: "America/Los_Angeles", year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", hour12: false,
}).formatToParts(meeting);
console.log(Object.fromEntries(parts.filter((p) => p.type !== "literal").map((p) => [p.type, p.value])));
try {
  meeting.toLocaleString("en-US", { timeZone: "Mars/Olympus" });
} catch (e) {
  console.log(e.name, e.message);
}
