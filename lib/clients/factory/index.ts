export { checkImage, isPublished, publishSchematic } from './api.ts';
export { describeImage, type ImageDescription, imageFileName, talosImage } from './image.ts';
