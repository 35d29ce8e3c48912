for (const text of ["2024-01-15 10:30:00", "2024/01/15", "01/15/2024", "January 15, 2024", "15 Jan 2024 10:30 GMT+0200", "Mon, 15 Jan 2024 10:30:00 EST", "Jan 15, 2024 3:45 PM", "2024-1-5", "2024-02-30", "2024-13-01", "2024-01-15T10:30:00.123456+05:30", "2024-01-15T10:30", "15/01/2024", "soon", "2024-01-15 10:30:00 UTC", "March 2024"]) {
  const d = new Date(text);
  console.log(text.padEnd(34), isNaN(d) ? String(d) : d.toISOString());
}
const d = new Date(2024, 0, 31);
d.setMonth(d.getMonth() + 1);
console.log(d, new Date(2024, 2, 0).getDate(), d.getTimezoneOffset(), Intl.DateTimeFormat().resolvedOptions().timeZone);
