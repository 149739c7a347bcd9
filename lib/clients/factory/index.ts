export { checkImage, publishSchematic } from './api.ts';
export { describeImage, type ImageDescription, imageFileName, type TalosImage, talosImage } from './image.ts';
