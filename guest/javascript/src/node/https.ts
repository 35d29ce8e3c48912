import { clientFor } from "./http";

export default clientFor("https:");
