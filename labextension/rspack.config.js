// The default ids are hashes of absolute paths, which would make the bundle depend on where it was built.
module.exports = { optimization: { moduleIds: 'natural' } };
