import { render } from "preact";
import { path } from "./lib/router";
import { Shell } from "./shell/Shell";
import { ResetPage } from "./signin/ResetPage";
import { SignInPage } from "./signin/SignInPage";
import { broker, me } from "./state/session";
import "./state/theme";
import "./styles/index.css";
import { ignoreRepeats } from "./ui/Button";
import { Loaded } from "./ui/States";

function App() {
  if (path.value === "reset") return <ResetPage />;
  return <Loaded from={me}>{(client) => (client ? <Shell /> : <SignInPage />)}</Loaded>;
}

me.reload();
broker.reload();
ignoreRepeats();
render(<App />, document.getElementById("root") as HTMLElement);
