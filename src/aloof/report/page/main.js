// Everything on the page follows from `state`.

const hasList = Boolean(find("#listing"));

function show() {
  if (hasList) {
    showChosen(); // first, since the list takes its height
    showList();
  }
  showPictures();
}

if (hasList) {
  setUpList();
  setUpExport();
  setUpChosen();
}
setUpPlots();
addEventListener("popstate", (event) => {
  // A link within the page makes a step without a state, and changes nothing.
  state = stateFrom(event.state) ?? state;
  history.replaceState(state, "");
  show();
});
history.replaceState(state, "");
show();
