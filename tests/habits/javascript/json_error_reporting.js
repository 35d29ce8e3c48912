const inputs = ['{"a":1,}', "{'a':1}", '{"a" 1}', "[1,2", "[1,]", "", "undefined", '{"name": "Ann", "age": thirty, "city": "Rome"}', '{"a":"x', '{"a":1} x', '{\n  "a": 1\n  "b": 2\n}', "<html>", "01", '"\\q"', "not json"];
for (const text of inputs) {
  try {
    JSON.parse(text);
  } catch (err) {
    console.log(err instanceof SyntaxError, err.message);
  }
}
const team = { name: "core", members: [{ name: "Ann" }] };
team.members[0].team = team;
try {
  JSON.stringify(team);
} catch (err) {
  console.log(err.message);
}
console.log(team);
