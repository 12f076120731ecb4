from hpcscope.viewer.session import View

VIEW = View({}, lambda session: [])
