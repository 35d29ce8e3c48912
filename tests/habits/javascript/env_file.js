const fs = require("node:fs");

fs.writeFileSync(".env", '# settings\nAPP_PORT=8080\nAPP_NAME="tea shop"\nAPP_MODE=file\n');
process.env.APP_MODE = "set before";
process.loadEnvFile();
console.log(process.env.APP_PORT, process.env.APP_NAME, process.env.APP_MODE);
try {
  process.loadEnvFile("missing.env");
} catch (error) {
  console.log(error.code);
}
